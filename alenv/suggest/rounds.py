"""One round of the labelling loop: import labels, train the detector and select new frames."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from alenv.detection.cached_features import CachedFeatureArray, load_features
from alenv.detection.output_directory import (
    DETECTOR_FILE,
    HISTORY_FILE,
    INDEX_DIRECTORY,
    LABELS_SHEET_FILE,
    PROGRESS_FIGURE_FILE,
    SKIPPED_FILE,
    STORE_DIRECTORY,
    write_table,
)
from alenv.detection.training import TrainingResult, has_failed_validation, train_detector
from alenv.errors import AlenvError
from alenv.evaluation.rollout import run_single_threaded
from alenv.suggest import workspace
from alenv.suggest.history import DetectorProgress, Round
from alenv.suggest.migration import migrate_project
from alenv.suggest.problem import build_prompt, build_query_state
from alenv.suggest.progress import measure_progress, plot_progress
from alenv.suggest.project import Project, open_transaction
from alenv.suggest.round_inputs import RoundInputs, load_round_inputs
from alenv.suggest.round_outputs import write_labels_sheet, write_round
from alenv.suggest.selection import SelectedFrame, resolve_suggest_agent, select_frames
from alenv.suggest.settings import DEFAULT_FEATURES


@dataclass(frozen=True)
class RoundResult:
    """The result of `run_round`.

    Attributes:
        output_directory: The directory that was written.
        inputs: The round's settings, frames and labels.
        agent_label: The agent's name, with its changed parameters.
        selected_frames: The frames to label next. There are fewer than `inputs.settings.k` if
            the pool is exhausted.
        training: The new detector and its metrics, or None if the labels lack a class.
        progress: The detector's metrics, or None if there is no detector or no label has changed.
        output_names: The sorted names of the outputs, without the state files. A
            directory's name ends with a slash.
        uses_format_1_features: True if the round migrated a format 1 directory, and continued with
            that directory's extractor instead of the default.
        has_reset_masks: True if the stored `masks` were dropped because the drive changed.
        is_prompt_ignored: True if `find` is set, but the selecting agent has no access to it.
    """

    output_directory: Path
    inputs: RoundInputs
    agent_label: str
    selected_frames: list[SelectedFrame]
    training: TrainingResult | None
    progress: DetectorProgress | None
    output_names: list[str]
    uses_format_1_features: bool
    has_reset_masks: bool
    is_prompt_ignored: bool


def run_round(
    overrides: Mapping[str, Any],
    output_directory: Path,
    revert_last_round: bool = False,
    is_complete: bool = False,
    forgotten_paths: Sequence[Path] = (),
) -> RoundResult:
    """Run the next round, and write its outputs atomically.

    Args:
        overrides: The `Settings` attributes that the current command sets. The others keep the
            values that are stored in `output_directory`.
        output_directory: The directory that holds the state and the outputs of all rounds.
        revert_last_round: Whether to treat the last round's frames as never offered.
        is_complete: Whether a listed frame without a shape is free even if no round offered it.
        forgotten_paths: The exports whose annotations are removed before the import.

    Returns:
        The selected frames, the detector and the diagnostics.

    Raises:
        AlenvError: If an input is invalid, or if frames are requested but none is left and no
            label has changed.
    """
    with open_transaction(output_directory) as project:
        stored, history = project.settings, project.history
        settings = stored.remove_masks(forgotten_paths).apply_overrides(overrides)
        settings.check_imports(overrides)
        agent_factory, extractor = resolve_suggest_agent(settings), settings.extractor
        if not stored.size or settings.features != stored.features:
            extractor.get_execution_plan()  # builds the extractor, so a missing extra fails early
        migrate_project(project)
        if revert_last_round:
            history.revert_last_round()
        for path in forgotten_paths:
            project.annotation_store.remove_exports(path)
        earlier_label_digests = project.annotation_store.index.label_digests
        inputs = load_round_inputs(project, settings, overrides, is_complete)
        has_changed_labels = project.annotation_store.index.label_digests != earlier_label_digests

        features = load_features(inputs.pool, extractor, inputs.size)
        index_directory = output_directory / INDEX_DIRECTORY
        needs_prompt = agent_factory.access == "prompt" and settings.k > 0
        prompt = build_prompt(inputs, index_directory) if needs_prompt else None
        with run_single_threaded():
            state = build_query_state(inputs, features, prompt, index_directory)
            training = train_detector(
                state,
                features,
                features=settings.features,
                model=settings.model,
                size=inputs.size,
                levels=inputs.settings.levels,
                channels=list(settings.channel),
            )
            seed = len(history.active_rounds)
            selected_frames = select_frames(agent_factory, state, inputs.pool, settings, seed)
        has_changes = has_changed_labels or inputs.label_import.revised_frame_ids or forgotten_paths
        if settings.k and not selected_frames and not has_changes:
            raise AlenvError(
                "No frame is left: each is labelled, pending or a near-duplicate of such a frame. "
                f"To restart, delete {output_directory / HISTORY_FILE}."
            )
        progress = None
        if training:
            progress = measure_progress(inputs, training, features, history, output_directory)
        if progress:
            history.progress.append(progress)
        output_names = _write_outputs(project, inputs, selected_frames, training, features)
        # `-k 0` only trains, so it does not become the default of the next round.
        project.settings = replace(inputs.settings, k=settings.k or stored.k)
        workspace.delete_format_1_temporary_files(output_directory)
    keeps_other_features = stored.features == settings.features != DEFAULT_FEATURES
    has_lost_masks = bool(stored.masks) and not settings.masks
    return RoundResult(
        output_directory,
        inputs,
        agent_factory.label,
        selected_frames,
        training,
        progress,
        output_names,
        uses_format_1_features=not stored.size and keeps_other_features,
        has_reset_masks=has_lost_masks and stored.has_different_frames(settings),
        is_prompt_ignored=bool(settings.find and settings.k) and not needs_prompt,
    )


def _write_outputs(
    project: Project,
    inputs: RoundInputs,
    selected_frames: Sequence[SelectedFrame],
    training: TrainingResult | None,
    features: CachedFeatureArray,
) -> list[str]:
    """Stage a round's outputs, add the round to `project`, and return the outputs' names."""
    directory, history = project.staging_directory, project.history
    round_name = workspace.get_next_round_name(project.output_directory)
    if selected_frames:
        offers = write_round(
            directory / round_name,
            selected_frames,
            training.detector if training and not has_failed_validation(training.auc) else None,
            features[[selected.pool_index for selected in selected_frames]],
            inputs.settings.category_name,
        )
        history.rounds.append(Round(offers))
        project.store_known_frames(selected.entry for selected in selected_frames)
    if changed_indices := inputs.changed_indices:
        sheet_name = f"{round_name}-labels.jpg" if selected_frames else LABELS_SHEET_FILE
        changed_labels = {
            inputs.pool[index]: inputs.get_patch_labels(index).reshape(inputs.grid)
            for index in changed_indices
        }
        write_labels_sheet(directory / sheet_name, changed_labels)
    if training:
        training.detector.write_json(directory / DETECTOR_FILE)
        plot_progress(history.progress, directory / PROGRESS_FIGURE_FILE)
    write_table(directory / SKIPPED_FILE, inputs.account.csv_rows)
    paths = (path for path in directory.iterdir() if path.name != STORE_DIRECTORY)
    output_names = sorted(path.name + "/" * path.is_dir() for path in paths)
    detector_path = project.output_directory / DETECTOR_FILE
    if not training and inputs.missing_frame_count and detector_path.exists():
        shutil.copyfile(detector_path, directory / DETECTOR_FILE)  # it cannot be rebuilt
    return output_names
