"""The `alenv prepare` command. Its handlers import lazily, to keep start-up fast."""

from argparse import Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from alenv.cli.arguments import add_command, parse_grid, parse_path
from alenv.cli.features import (
    add_feature_arguments,
    add_find_argument,
    add_replace_argument,
    create_extractor,
)
from alenv.cli.labels import add_channel_argument, add_label_arguments
from alenv.config.registry import list_built_in_configs
from alenv.errors import AlenvError

if TYPE_CHECKING:
    from alenv.annotations.class_mapping import ClassMapping
    from alenv.datasets.options import PrepareOptions

_NAME_HELP = "the name of the task"
_IMAGES_HELP = "a directory or a quoted glob"
_REQUIRED_SEARCH_OPTIONS = ("name", "images", "masks", "obstacle")  # unless --public is set


def add_commands(commands: Any) -> None:
    """Add `prepare` to the subparsers `commands`, with one subcommand for each source."""
    parser = commands.add_parser("prepare", help="convert images into a task")
    parser.description = "Convert a public dataset or your own images into tasks in $ALENV_DATA."
    sources = parser.add_subparsers(dest="source", required=True, metavar="SOURCE")
    _add_masks_command(sources)
    _add_scenes_command(sources)
    _add_search_command(sources)
    _add_description_command(sources)
    for name in list_built_in_configs("dataset"):
        _add_dataset_command(sources, name)
    for name in list_built_in_configs("suite"):
        _add_suite_command(sources, name)


def _add_masks_command(sources: Any) -> None:
    summary = "your frames and labels, as an image-query task or a region task"
    parser = add_command(sources, "masks", _prepare_masks, summary)
    parser.add_argument("--name", required=True, help=_NAME_HELP)
    parser.add_argument("--images", required=True, help=_IMAGES_HELP)
    add_label_arguments(parser, required=True, has_classes=True)
    parser.add_argument("--test-images", help="default: a contiguous fifth of --images")
    parser.add_argument("--test-masks", help="default: the same as --masks")
    add_channel_argument(parser, "--channel", "--images")
    add_channel_argument(parser, "--test-channel", "--test-images")
    add_feature_arguments(parser)
    add_find_argument(parser)
    add_replace_argument(parser)
    parser.set_defaults(grid=None)


def _add_scenes_command(sources: Any) -> None:
    summary = "a directory for each class, as a fixation task"
    parser = add_command(sources, "scenes", _prepare_scenes, summary)
    parser.add_argument(
        "directory", metavar="DIR", type=parse_path, help="contains the class directories"
    )
    parser.add_argument("--name", required=True, help=_NAME_HELP)
    parser.add_argument("--grid", type=parse_grid, help="ROWSxCOLUMNS (default: 4x4)")
    add_feature_arguments(parser)
    add_replace_argument(parser)
    parser.set_defaults(find=[])


def _add_search_command(sources: Any) -> None:
    parser = add_command(sources, "search", _prepare_search, "frames and labels, as a search task")
    parser.epilog = (
        "Here --features defaults to rich, and --cover is a fraction of a cell (default: 0.01)."
    )
    parser.add_argument("--name", help=_NAME_HELP)
    parser.add_argument("--images", help=_IMAGES_HELP)
    add_label_arguments(parser, required=False)
    parser.add_argument(
        "--public", metavar="TASK", help="instead of your files: a public task, such as potholes"
    )
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=parse_path,
        help="with --public: the dataset's directory or archive (default: download it)",
    )
    parser.add_argument("--grid", type=parse_grid, help="ROWSxCOLUMNS (default: 6x8)")
    parser.add_argument(
        "--frames", type=int, default=600, help="the maximum number of frames (default: 600)"
    )
    add_feature_arguments(parser)
    add_replace_argument(parser)
    parser.set_defaults(find=[])


def _add_description_command(sources: Any) -> None:
    summary = "set the description of a query task's target"
    parser = add_command(sources, "description", _set_description, summary)
    parser.add_argument("task", metavar="TASK", help="a prepared query task")
    add_find_argument(parser, required=True)


def _add_dataset_command(sources: Any, name: str) -> None:
    parser = add_command(sources, name, _prepare_dataset, f"the public dataset {name}")
    parser.add_argument(
        "paths",
        metavar="PATH",
        nargs="*",
        type=parse_path,
        help="the dataset's directory or archive (default: download it)",
    )
    parser.add_argument(
        "--grid", type=parse_grid, help="for scene datasets: ROWSxCOLUMNS (default: 4x4)"
    )
    parser.add_argument(
        "--regions",
        action="store_true",
        help="prepare the region task, with all classes, instead of the image-query tasks",
    )
    add_feature_arguments(parser)
    add_find_argument(parser)
    add_replace_argument(parser)


def _add_suite_command(sources: Any, name: str) -> None:
    parser = add_command(sources, name, _prepare_suite, f"all the tasks of the suite {name}")
    parser.add_argument(
        "directory",
        metavar="DIR",
        nargs="?",
        type=parse_path,
        help="contains local copies of datasets, each in a subdirectory with the dataset's name; "
        "the others are downloaded",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="only print what would be downloaded and stored"
    )
    add_replace_argument(parser)


def _prepare_masks(arguments: Namespace) -> None:
    from alenv.annotations.labeling import load_labeled_drive
    from alenv.cli.prepare_output import print_result
    from alenv.datasets import drives, regions
    from alenv.tasks.registry import validate_user_task_name

    validate_user_task_name(arguments.name)
    options = _build_options(arguments, drives.DEFAULT_FEATURES)
    labeled_drive = load_labeled_drive(
        arguments.images,
        arguments.masks,
        _build_class_mapping(arguments),
        dict(arguments.channel),
        arguments.test_images,
        arguments.test_masks,
        dict(arguments.test_channel),
    )
    prepare = drives.prepare_labeled_drive if arguments.obstacle else regions.prepare_labeled_drive
    result = prepare(arguments.name, labeled_drive, options)
    locations = [arguments.images, *filter(None, [arguments.test_images])]
    print_result(result.add_accounts(labeled_drive, locations))


def _build_class_mapping(arguments: Namespace) -> "ClassMapping":
    """Return the mapping of `--obstacle` or of `--classes`, whichever is set."""
    from alenv.annotations.class_mapping import ClassMapping

    obstacle, cover = arguments.obstacle, arguments.cover
    if obstacle is not None:
        return ClassMapping.from_obstacle_options(obstacle, arguments.ignore, cover)
    if cover is not None or arguments.find:
        option = "--find" if arguments.find else "--cover"
        raise AlenvError(f"{option} applies only to --obstacle. With --classes, omit it.")
    return ClassMapping.from_classes_option(arguments.classes, arguments.ignore)


def _prepare_scenes(arguments: Namespace) -> None:
    from alenv.cli.prepare_output import print_result
    from alenv.datasets import scenes

    options = _build_options(arguments, scenes.DEFAULT_FEATURES)
    result = scenes.prepare_class_directories(arguments.name, arguments.directory, options)
    print_result(result, list_classes=True)


def _prepare_search(arguments: Namespace) -> None:
    from alenv.annotations.class_mapping import ClassMapping
    from alenv.annotations.labeling import load_labeled_drive
    from alenv.cli.prepare_output import print_result
    from alenv.datasets import search
    from alenv.datasets.results import PrepareResult
    from alenv.tasks.registry import validate_user_task_name

    _validate_search_source(arguments)
    options, max_frames = _build_options(arguments, search.DEFAULT_FEATURES), arguments.frames
    if arguments.public:
        result = search.prepare_public_search(
            arguments.public, arguments.paths, options, max_frames
        )
    else:
        name = arguments.name
        validate_user_task_name(name)
        cover = search.DEFAULT_COVER if arguments.cover is None else arguments.cover
        mapping = ClassMapping.from_obstacle_options(arguments.obstacle, arguments.ignore, cover)
        drive = load_labeled_drive(arguments.images, arguments.masks, mapping)
        summary = search.prepare_search(name, drive.pool, drive.mapping, options, max_frames, cover)
        result = PrepareResult([summary]).add_accounts(drive, [arguments.images])
    print_result(result)


def _validate_search_source(arguments: Namespace) -> None:
    """Check that `arguments` select either the user's files or a public task, but not both."""
    options = (*_REQUIRED_SEARCH_OPTIONS, "ignore", "cover")
    present = [option for option in options if vars(arguments)[option] is not None]
    if arguments.public:
        if present:
            raise AlenvError(
                f"--{present[0]} conflicts with --public, which determines the name and labels."
            )
    elif missing := [f"--{option}" for option in _REQUIRED_SEARCH_OPTIONS if option not in present]:
        raise AlenvError(f"Without --public TASK, `prepare search` requires {', '.join(missing)}.")
    elif arguments.paths:
        raise AlenvError(f"The argument PATH ({arguments.paths[0]}) requires --public TASK.")


def _set_description(arguments: Namespace) -> None:
    from alenv.tasks.descriptions import set_description

    phrases = set_description(arguments.task, arguments.find)
    print(f"{arguments.task} now looks for: {', '.join(phrases)}.")


def _prepare_dataset(arguments: Namespace) -> None:
    from alenv.cli.prepare_output import print_result
    from alenv.datasets.public import load_public_dataset

    dataset = load_public_dataset(arguments.source)
    options = _build_options(arguments, dataset.default_features)
    options = replace(options, regions=arguments.regions)
    print_result(dataset.prepare_tasks(arguments.paths, options))


def _prepare_suite(arguments: Namespace) -> None:
    from alenv.cli.prepare_output import print_result, print_suite_plan
    from alenv.datasets.suite_tasks import build_suite_plan, execute_suite_plan

    plan = build_suite_plan(arguments.source, arguments.directory, arguments.replace)
    print_suite_plan(plan)
    if not arguments.dry_run:
        for result in execute_suite_plan(plan):
            print_result(result)
        print(f"{plan.suite} is ready.")


def _build_options(arguments: Namespace, default_features: str) -> "PrepareOptions":
    from alenv.datasets.options import PrepareOptions
    from alenv.features.siglip import normalize_phrases

    find = normalize_phrases(arguments.find) if arguments.find else ()
    extractor = create_extractor(arguments, default_features)
    return PrepareOptions(extractor, arguments.replace, find, arguments.grid)
