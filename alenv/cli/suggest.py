"""`alenv suggest` and `alenv predict`: their arguments, and the text of their results."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from alenv.cli.arguments import add_command, parse_path
from alenv.cli.features import add_find_argument
from alenv.cli.labels import add_channel_argument, add_label_arguments
from alenv.utils.text import escape_text

if TYPE_CHECKING:
    from alenv.detection.predict import PredictionResult
    from alenv.suggest.label_import import ImportResult
    from alenv.suggest.rounds import RoundResult

_MAX_LISTED_FRAME_COUNT = 5  # predictions that are printed
_FRAMES_HELP = "a directory, a quoted glob pattern or a video"
_FPS_HELP = "the maximum number of frames per second of video (default: 2)"
_SUGGEST_EPILOG = """The output directory stores every option except --again, --complete and \
--forget, so a later round needs only the options that change:

  alenv suggest drive.mp4 --find pothole -k 5
  alenv suggest --masks export.zip --obstacle pothole
  alenv suggest --agent scout agent.k=8        # agent.KEY=V sets a parameter of the agent"""


def add_commands(commands: Any) -> None:
    """Register `suggest` and `predict` with the argparse subparsers `commands`."""
    summary = "select the frames to label next, and train a detector on the labels so far"
    _add_suggest_arguments(add_command(commands, "suggest", run_suggest, summary, _SUGGEST_EPILOG))
    summary = "run the detector that `suggest` trained on new frames"
    _add_predict_arguments(add_command(commands, "predict", run_predict, summary))


def run_suggest(arguments: Namespace) -> None:
    """Run one round with the parsed `arguments`, and print its result."""
    from alenv.config.component import parse_agent_overrides
    from alenv.suggest.rounds import run_round
    from alenv.suggest.settings import Settings

    agent_overrides = list(arguments.others)
    # If FRAMES is omitted, argparse takes the first `agent.KEY=V` for it.
    if (arguments.frames or "").startswith("agent.") and "=" in arguments.frames:
        agent_overrides, arguments.frames = [arguments.frames, *agent_overrides], None
    arguments.parameters = parse_agent_overrides(agent_overrides)
    overrides = {
        name: dict(value) if name == "channel" else value
        for name, value in vars(arguments).items()
        if name in Settings.__struct_fields__ and value not in (None, [])
    }
    result = run_round(
        overrides, arguments.out, arguments.again, arguments.complete, arguments.forget
    )
    lines = [*_format_round_warnings(result), *_format_round_summary(result)]
    print(*map(escape_text, lines), sep="\n")


def run_predict(arguments: Namespace) -> None:
    """Run a saved detector with the parsed `arguments`, and print its result."""
    from msgspec.structs import replace

    from alenv.detection.detector import load_detector
    from alenv.detection.predict import predict_frames

    detector = load_detector(arguments.detector, arguments.features, arguments.model)
    if arguments.threshold is not None:
        detector = replace(detector, threshold=arguments.threshold)
    result = predict_frames(
        detector,
        arguments.frames,
        dict(arguments.channel),
        arguments.fps,
        arguments.out,
        arguments.replace,
    )
    print(*map(escape_text, _format_prediction_result(result)), sep="\n")


def _add_suggest_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("frames", metavar="FRAMES", nargs="?", help=f"the drive: {_FRAMES_HELP}")
    add_argument(
        "-k",
        type=_parse_non_negative_integer,
        help="the number of frames to select (default: 10); 0 only trains the detector",
    )
    add_find_argument(parser)
    add_label_arguments(parser, required=False, repeatable=True)
    add_argument(
        "--complete",
        action="store_true",
        help="every frame that --masks lists was looked at, so one without a shape has no obstacle "
        "even if no round offered it",
    )
    add_argument(
        "--forget",
        metavar="EXPORT",
        type=parse_path,
        action="append",
        default=[],
        help="remove the annotations that were imported from this file or directory; repeatable",
    )
    add_argument(
        "--agent",
        help="any query agent except an oracle (default: prompted with --find, otherwise scout)",
    )
    add_argument("--features", help="dinov2 (the default), paper, rich or module.function")
    add_argument("--model", help="for dinov2: the name or directory of another model")
    add_channel_argument(parser, "--channel", "FRAMES")
    add_argument("--exclude", metavar="FILE", help="a list of frames to exclude, one per line")
    add_argument("--fps", type=_parse_positive_number, help=_FPS_HELP)
    add_argument(
        "--min-change",
        metavar="LEVELS",
        type=_parse_non_negative_integer,
        help="skip a frame unless a region of it changed by this many gray levels (default: 10)",
    )
    add_argument(
        "--out",
        type=parse_path,
        default="suggestions",
        help="the output directory, which stores all rounds (default: suggestions)",
    )
    add_argument("--again", action="store_true", help="revert the last round first")


def _add_predict_arguments(parser: ArgumentParser) -> None:
    add_argument = parser.add_argument
    add_argument("frames", metavar="FRAMES", help=_FRAMES_HELP)
    add_argument(
        "--from",
        dest="detector",
        metavar="DIR",
        type=parse_path,
        default="suggestions",
        help="the output directory of `suggest`, or its detector.json (default: suggestions)",
    )
    add_argument(
        "--out",
        metavar="DIR",
        type=parse_path,
        default="predictions",
        help="the output directory (default: predictions)",
    )
    add_argument("--replace", action="store_true", help="overwrite earlier predictions in --out")
    add_argument("--fps", type=_parse_positive_number, help=_FPS_HELP)
    add_argument(
        "--threshold",
        type=_parse_probability,
        help="the probability threshold of the masks (default: the detector's)",
    )
    add_argument("--features", help="the custom extractor, if the detector was trained with one")
    add_argument("--model", help="the network's directory, if it has moved since training")
    add_channel_argument(parser, "--channel", "FRAMES")


def _format_round_warnings(result: "RoundResult") -> Iterator[str]:
    from alenv.cli.input_account import format_input_account
    from alenv.detection.output_directory import SKIPPED_FILE

    inputs = result.inputs
    if result.uses_format_1_features:
        yield (
            f"{result.output_directory} continues with --features {inputs.settings.features}, "
            "which it was created with. For better selections, pass --features dinov2."
        )
    if result.has_reset_masks:
        yield "FRAMES changed, so the stored --masks was reset. Pass --masks to import new labels."
    yield from format_input_account(inputs.account, result.output_directory / SKIPPED_FILE)
    yield from _format_import_result(inputs.label_import)
    yield from map(str, inputs.labels.warnings)
    for option, frame_count in Counter(inputs.labels.equivalent_options).items():
        yield (
            f"{frame_count:,} frames are read with --obstacle {option}, as the same class as "
            f"{inputs.settings.obstacle}."
        )
    for option, frame_count in Counter(inputs.labels.unused_options).items():
        yield (
            f"{frame_count:,} frames that were labelled for --obstacle {option} do not cover "
            f"{inputs.settings.obstacle}, and are not trained on. Their annotations stay stored."
        )
    if missing_count := inputs.missing_frame_count:
        yield (
            f"{missing_count:,} labelled frames have no usable copy, and are not trained on. "
            "Pass their drive as FRAMES once to store them."
        )
    if exclusion := inputs.exclusion:
        yield f"Excluded {len(exclusion.frame_ids):,} frames listed in {exclusion.path}."
    if result.is_prompt_ignored:
        yield f"Agent {result.agent_label} ignores --find."


def _format_import_result(result: "ImportResult") -> Iterator[str]:
    if result.account and (result.revised_frame_ids or result.unvisited_frame_ids):
        yield str(result.account)
    yield from map(str, result.warnings)
    if frame_ids := result.replaced_frame_ids:
        yield f"Newer annotations replaced those of {len(frame_ids):,} frames (see --forget)."
    if frame_ids := result.unvisited_frame_ids:
        yield (
            f"{len(frame_ids):,} listed frames have no shape and were never offered, so they stay "
            "unlabelled. If you looked at all of them, add --complete."
        )
    if frame_ids := result.earlier_frame_ids:
        yield f"--masks stays bound to {len(frame_ids):,} frames of an earlier drive."


def _format_round_summary(result: "RoundResult") -> Iterator[str]:
    inputs, selected_count = result.inputs, len(result.selected_frames)
    yield (
        f"{len(inputs.pool):,} frames: {len(inputs.labeled_indices)} labelled "
        f"({inputs.obstacle_frame_count} with an obstacle), {len(inputs.pending_indices)} pending."
    )
    yield from _format_progress(result)
    if selected_count:
        is_short = selected_count < inputs.settings.k
        yield f"Label next (only {selected_count} left):" if is_short else "Label next:"
        yield from (f"  {selected.entry.display_name}" for selected in result.selected_frames)
    elif inputs.settings.k:
        yield "No frame is left to select."
    if result.output_names:
        yield f"Wrote {', '.join(result.output_names)} to {result.output_directory}."


def _format_progress(result: "RoundResult") -> Iterator[str]:
    from alenv.detection.training import MIN_VALID_AUC, has_failed_validation
    from alenv.suggest.progress import SELECTION_BIAS_NOTE

    progress = result.progress
    if result.training is None:
        if result.inputs.labeled_indices:
            yield "No detector yet: training requires both obstacle and free patches."
        return
    if has_failed_validation(result.training.auc):
        yield (
            f"The detector fails cross-validation (AUC {result.training.auc:.2f}, below "
            f"{MIN_VALID_AUC}), so there are no pre-labels. Label more frames."
        )
        return
    if progress is None:
        yield "No new labels since the last round."
        return
    change = (
        "There is no earlier detector to compare with."
        if progress.changed_fraction is None
        else f"The new labels changed {progress.changed_fraction:.0%} of the flagged patches."
    )
    if progress.auc is None:
        yield f"{change} Cross-validation requires an obstacle in two labelled frames."
        return
    yield f"{change} Cross-validation: AUC {progress.auc:.2f}, average precision {progress.ap:.2f}."
    yield SELECTION_BIAS_NOTE


def _format_prediction_result(result: "PredictionResult") -> Iterator[str]:
    from alenv.cli.input_account import format_input_account
    from alenv.detection.output_directory import (
        MASKS_DIRECTORY,
        OVERLAYS_DIRECTORY,
        PREDICTIONS_FILE,
        SKIPPED_FILE,
    )

    yield from format_input_account(result.account, result.output_directory / SKIPPED_FILE)
    yield (
        f"The detector flags {result.flagged_frame_count:,} of {len(result.predictions):,} frames. "
        "Highest probabilities:"
    )
    for prediction in result.predictions[:_MAX_LISTED_FRAME_COUNT]:
        yield f"  {prediction.max_probability:.3f}  {prediction.entry.display_name}"
    yield (
        f"Wrote {MASKS_DIRECTORY}/, {OVERLAYS_DIRECTORY}/, {PREDICTIONS_FILE} "
        f"to {result.output_directory}."
    )


def _parse_non_negative_integer(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"expected a non-negative integer, got {text!r}")
    return int(text)


def _parse_positive_number(text: str) -> float:
    return _parse_bounded_number(text, math.inf, "a finite number greater than 0")


def _parse_probability(text: str) -> float:
    return _parse_bounded_number(text, 1, "a number strictly between 0 and 1")


def _parse_bounded_number(text: str, upper_bound: float, description: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < upper_bound:
            return float(text)
    raise ArgumentTypeError(f"expected {description}, got {text!r}")
