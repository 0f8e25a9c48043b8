"""Detector training, its cross-validation metrics and its threshold, against scikit-learn."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score

from alenv.detection.detector import load_detector
from alenv.detection.training import find_best_threshold, find_min_threshold
from alenv.features.extractors import Extractor
from alenv.media.images import FramePixels
from alenv.suggest.progress import SELECTION_BIAS_NOTE
from tests.fixtures.tasks import make_frame, save_image, write_drive
from tests.fixtures.video import LABEL_ARGUMENTS, make_texture, run_suggest


@pytest.mark.parametrize("learner", ["logistic", "wide"])
def test_probabilities_and_metrics_match_scikit_learn(cli, learner):
    Path("mine.py").write_text(
        f"class Means:\n    learner = {learner!r}\n\n"
        "    def __call__(self, tiles):\n        return tiles[:, :2].mean(axis=(1, 2))\n"
    )
    write_drive(10, mask_path=None)
    images = [make_frame(index)[0] for index in range(10)]
    masks = [make_frame(index)[1] for index in range(7)]
    masks[3][:16, :32], masks[2][:32] = 5, 0  # label errors, so that no metric is exactly 1
    extractor = Extractor.from_name("mine.Means")
    views = [extractor.extract_frame_views(FramePixels(image))["mine.Means"] for image in images]
    features = np.array(views, float) - np.mean(views, axis=(0, 1))
    variances, axes = np.linalg.eigh(np.cov(features.reshape(-1, 3).T, bias=True))
    whitened = features @ axes / np.sqrt(variances + variances.mean())
    inputs, C = (whitened, 0.01) if learner == "wide" else (features / features.std((0, 1)), 1)
    labels = np.array([mask[::16, ::16].ravel() == 5 for mask in masks])

    def fit_reference(frame_indices):
        model = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-10)
        return model.fit(inputs[frame_indices].reshape(-1, 3), labels[frame_indices].ravel())

    flags = []
    for labeled_count in (2, 7):
        for index in range(labeled_count):
            save_image(masks[index], f"masks/frame{index}.png")
        _, stdout = run_suggest(
            cli, "images", "-k", 0, "--features", "mine.Means", *LABEL_ARGUMENTS
        )
        detector = load_detector(features="mine.Means")
        probabilities = np.array([detector.predict(image) for image in images])
        expected = fit_reference(range(labeled_count)).predict_proba(inputs.reshape(-1, 3))[:, 1]
        assert probabilities.shape == (10, 4, 6)
        assert probabilities.ravel() == pytest.approx(expected, abs=3e-3)
        flags.append(probabilities >= detector.threshold)
    fold_models = [fit_reference(np.delete(np.arange(7), index)) for index in range(7)]
    scores = np.ravel([model.decision_function(x) for model, x in zip(fold_models, inputs)])
    stored = json.loads(Path("suggestions/offered.json").read_text())["progress"][-1]
    assert (stored["labelled"], stored["with_obstacle"]) == (7, labels.any(axis=1).sum())
    assert stored["auc"] == pytest.approx(roc_auc_score(labels.ravel(), scores), abs=0.01)
    assert stored["ap"] == pytest.approx(average_precision_score(labels.ravel(), scores), abs=0.01)
    jaccard_distance = (flags[0] ^ flags[1]).sum() / (flags[0] | flags[1]).sum()
    assert stored["changed"] == pytest.approx(jaccard_distance)
    assert f"{stored['ap']:.2f}" in stdout
    assert SELECTION_BIAS_NOTE in stdout
    assert Image.open("suggestions/progress.png").size == (750, 290)
    unchanged_result, _ = run_suggest(cli, "-k", 0, "--features", "mine.Means")
    assert unchanged_result.training is not None
    assert unchanged_result.progress is None


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=1, max_size=12))
def test_best_threshold_maximizes_f1(samples):
    scores, labels = np.array([*samples, (3, True)]).T
    expected = max(f1_score(labels, scores >= threshold) for threshold in set(scores))
    actual = f1_score(labels, scores >= find_best_threshold(scores, labels))
    assert actual == pytest.approx(expected)


def test_detector_that_fails_validation_has_a_sane_threshold_and_no_prelabels(cli, saved_figures):
    colors = {0: (230, 100, 100), 1: (10, 100, 100)}  # opposite deviations from the background
    images = [make_texture(index, (128, 96)) // 4 + 88 for index in range(12)]
    for index, image in enumerate(images):
        mask = np.zeros(image.shape[:2], np.uint8)
        if index in colors:
            image[32:64, 32:64], mask[32:64, 32:64] = colors[index], 5
        save_image(image, f"images/{index}.png")
        if index < 4:
            save_image(mask, f"masks/{index}.png")
    Path("mine.py").write_text("def means(tiles):\n    return tiles.mean(axis=(1, 2))\n")
    arguments = ("images", "-k", 2, "--agent", "random", "--features", "mine.means")
    result, stdout = run_suggest(cli, *arguments, *LABEL_ARGUMENTS)
    detector = result.training.detector
    assert result.training.auc < 0.5
    assert np.mean([detector.predict(image) >= detector.threshold for image in images]) <= 3 / 24
    assert not Path("suggestions/round-01-prelabels.json").exists()
    save_image(np.zeros((96, 128), np.uint8), "masks/4.png")
    result, stdout = run_suggest(cli, *arguments)
    assert result.progress.changed_fraction is None
    assert "%" not in stdout


@given(st.lists(st.integers(-9, 3), min_size=1, max_size=40), st.integers(1, 19))
def test_min_threshold_flags_a_bounded_share_or_only_probable_obstacles(scores, obstacle_count):
    scores, labels = np.array(scores, float), (np.arange(20) < obstacle_count).astype(np.int8)
    threshold = find_min_threshold(scores, labels)
    assert threshold <= 0
    assert threshold == 0 or np.mean(scores >= threshold) <= 3 * obstacle_count / 20
