"""The arguments that locate the annotations and extra channels of frames."""

from argparse import ArgumentParser

from alenv.cli.arguments import parse_channel


def add_label_arguments(
    parser: ArgumentParser, required: bool, repeatable: bool = False, has_classes: bool = False
) -> None:
    """Add `--masks`, `--obstacle`, `--ignore` and `--cover`.

    Args:
        parser: The parser of a subcommand.
        required: Whether `--masks` and `--obstacle` are required.
        repeatable: Whether `--masks` can be repeated, which makes its value a list.
        has_classes: Whether to add `--classes` as the alternative to `--obstacle`.
    """
    parser.add_argument(
        "--masks",
        action="append" if repeatable else "store",
        required=required,
        help="mask images, or annotations from CVAT, Label Studio or LabelMe, or as COCO, Pascal "
        "VOC or YOLO: a directory, a quoted glob, one file or a zip"
        + ("; repeatable" if repeatable else ""),
    )
    targets = parser.add_mutually_exclusive_group(required=required) if has_classes else parser
    targets.add_argument(
        "--obstacle",
        required=required and not has_classes,
        help="class names, mask values or colours: rock,log or 5,7 or '#ff0000' or 250,50,83",
    )
    if has_classes:
        targets.add_argument(
            "--classes",
            help="for a region task: all, or names, values or colours as for --obstacle. "
            "road=1+3 names and merges values; background takes the remaining pixels",
        )
    parser.add_argument("--ignore", help="classes whose pixels are excluded, such as 255")
    parser.add_argument(
        "--cover",
        type=float,
        metavar="SHARE",
        help="the fraction of a patch that an obstacle must cover; lower it for thin obstacles "
        "(default: 0.5)",
    )


def add_channel_argument(parser: ArgumentParser, flag: str, frames_argument: str) -> None:
    """Add a repeatable option whose value is a list of (channel name, location) pairs.

    Args:
        parser: The parser of a subcommand.
        flag: The option, such as `--channel`.
        frames_argument: The argument whose frames the channels belong to, for the help text.
    """
    parser.add_argument(
        flag,
        metavar="NAME=P",
        type=parse_channel,
        action="append",
        default=[],
        help=f"thermal, depth or other grayscale images for {frames_argument}; repeatable",
    )
