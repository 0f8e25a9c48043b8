"""Validation of the detector's inputs and of its file."""

import json
from pathlib import Path

import pytest

from alenv.detection.detector import load_detector
from alenv.errors import AlenvError
from tests.fixtures.tasks import make_frame

pytestmark = pytest.mark.usefixtures("trained_detector")


def test_predict_validates_the_image_and_the_channels():
    detector, (image, mask) = load_detector("suggestions/detector.json"), make_frame(0)
    with pytest.raises(AlenvError, match="float64"):
        detector.predict(image / 255)
    with pytest.raises(AlenvError, match="heat"):
        detector.predict(image, {"heat": mask})


def test_load_detector_validates_the_file_and_imports_no_module_that_it_names():
    path = Path("suggestions/detector.json")
    Path("untrusted.py").write_text("open('imported', 'w').close()")
    stored = json.loads(path.read_text())
    for change, expected in (
        ({"features": "untrusted.run"}, r"untrusted\.run.*--features"),
        ({"features": "rich"}, "fingerprint.*rich"),
        ({"format": 2}, r"format\W2"),
        ({"weights": [1.0]}, "weights"),
        ({"size": [10**6, 16]}, "size"),
    ):
        path.write_text(json.dumps(stored | change))
        with pytest.raises(AlenvError, match=expected):
            load_detector("suggestions")
    assert not Path("imported").exists()
