"""The arguments that select features and a description, and that allow overwriting a task."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from alenv.features.extractors import Extractor


def add_feature_arguments(parser: ArgumentParser) -> None:
    """Add `--features` and `--model`, which `create_extractor` reads."""
    parser.add_argument(
        "--features",
        help="paper (for patches), hog (for cells), rich, dinov2 or module.function",
    )
    parser.add_argument("--model", help="for dinov2: the name or directory of another model")


def add_find_argument(parser: ArgumentParser, required: bool = False) -> None:
    """Add the repeatable `--find`, whose value is a list of phrases."""
    parser.add_argument(
        "--find",
        metavar="TEXT",
        action="append",
        default=[],
        required=required,
        help="a description of the target, such as 'traffic cone'; repeatable. "
        "Needs the dinov2 extra",
    )


def add_replace_argument(parser: ArgumentParser) -> None:
    """Add the `--replace` flag."""
    parser.add_argument(
        "--replace", action="store_true", help="overwrite a task of this name with different data"
    )


def create_extractor(arguments: Namespace, default_features: str) -> "Extractor":
    """Create the extractor that `--features`, or else `default_features`, and `--model` select."""
    from alenv.features.extractors import Extractor

    parameters = {"model": arguments.model} if arguments.model else {}
    return Extractor.from_name(arguments.features or default_features, **parameters)
