"""Downloads the archives of public datasets, and caches their extracted files."""

import shutil
from pathlib import Path

from alenv.datasets.archives import extract_archive
from alenv.errors import AlenvError
from alenv.utils.files import get_data_directory, hash_json

_RETRY_COUNT = 3


def get_download_directory(dataset: str, url: str) -> Path:
    """Return the cache directory for `url`, which exists only after a complete extraction."""
    return get_data_directory() / "downloads" / f"{dataset}-{hash_json(url)[:8]}"


def fetch_files(dataset: str, url: str, member_pattern: str, temporary_directory: Path) -> Path:
    """Download and extract an archive, unless its files are cached.

    Args:
        dataset: The name of the dataset.
        url: The address of the archive.
        member_pattern: A regular expression that occurs in the paths of the members to extract.
        temporary_directory: Receives the partial files. It must be on the data directory's
            file system, and the caller deletes it.

    Returns:
        The directory of the extracted files.

    Raises:
        AlenvError: If the download fails or is not a valid archive.
    """
    directory = get_download_directory(dataset, url)
    if not directory.is_dir():
        archive_path = _download_archive(url, temporary_directory)
        staging_directory = temporary_directory / directory.name
        try:
            extract_archive(archive_path, staging_directory, member_pattern)
        except AlenvError as error:
            raise AlenvError(
                f"The response from {url} is not a valid archive. Retry, or download the dataset "
                "manually and pass its path."
            ) from error
        archive_path.unlink()
        directory.parent.mkdir(exist_ok=True)
        staging_directory.rename(directory)
    return directory


def delete_download(dataset: str, url: str) -> None:
    """Delete the cached files of `url`."""
    shutil.rmtree(get_download_directory(dataset, url))


def _download_archive(url: str, output_directory: Path) -> Path:
    import pooch

    # No checksum: GitHub regenerates its archives, so the extracted files are verified instead.
    downloader = pooch.Pooch(
        output_directory, "", {"archive": None}, {"archive": url}, retry_if_failed=_RETRY_COUNT
    )
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(downloader.fetch("archive", progressbar=True))
    except OSError as error:
        response = getattr(error, "response", None)  # only the exceptions of `requests` have one
        cause = type(error).__name__
        if response is not None:
            cause = f"HTTP {response.status_code} {response.reason}"
        raise AlenvError(
            f"Could not download {url} ({cause}). Retry, or download it manually and pass its path."
        ) from error
