"""Where a raster lies, and the terms on which GDAL may open it."""

import re
import shutil
import string
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, urlsplit

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, RasterioError
from rasterio.io import DatasetReader
from rasterio.session import DummySession

from geoinfer.errors import SceneError
from geoinfer.scenes.pixels.scratch import scratch_copy

# Only formats that hold their own pixels: many of GDAL's others name files or servers to read from.
SELF_CONTAINED = ("GTiff", "JP2OpenJPEG")
LOCAL_DRIVERS = (*SELF_CONTAINED, "PNG", "JPEG", "WEBP", "BMP", "HFA", "ENVI")
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)

_SETTINGS = {
    "GDAL_NUM_THREADS": "1",
    "GDAL_VRT_ENABLE_PYTHON": "NO",
    "VRT_SHARED_SOURCE": "NO",
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "YES",  # or a truncated JPEG ends in grey
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that path takes a truncated PNG for a whole one
    "GTIFF_IGNORE_READ_ERRORS": "NO",
    "CPL_VSIL_GZIP_WRITE_PROPERTIES": "NO",
}
_OFFLINE = {"CPL_VSIL_CURL_ALLOWED_FILENAME": "none"}
_NO_SIDECARS = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "GDAL_PAM_ENABLED": "NO"}
_PATIENCE = {
    "GDAL_HTTP_MAX_RETRY": "3",
    "GDAL_HTTP_RETRY_DELAY": "0.5",
    "GDAL_HTTP_CONNECTTIMEOUT": "20",
    "GDAL_HTTP_LOW_SPEED_TIME": "30",
    "GDAL_HTTP_LOW_SPEED_LIMIT": "100",
}


def is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def without_query(url: str) -> str:
    """The query of a signed URL and a password are secrets, to be kept out of messages and maps."""
    return re.sub(r"(?<=://)[^/]*@", "", re.split("[?#]", url)[0], count=1)


@dataclass(frozen=True)
class Location:
    """A URL, an absolute path, or a member of the zip at that path."""

    address: str
    source: str
    stamp: tuple[int, int] | None = None
    member: str | None = None
    is_deflated: bool = False
    drivers: tuple[str, ...] = SELF_CONTAINED

    @classmethod
    def of_url(cls, url: str) -> Self:
        source = without_query(url)
        try:
            parts = urlsplit(url)
            # As a browser does, escape spaces and accents, and leave alone what is escaped already.
            path, query = (quote(part, safe=string.punctuation) for part in (parts.path, parts.query))
        except ValueError:
            # The cause may quote a password.
            raise SceneError(f"{source} is not a valid address. Check it.") from None
        return cls(parts._replace(path=path, query=query).geturl(), source)

    @classmethod
    def of_file(cls, path: Path, drivers: tuple[str, ...] = LOCAL_DRIVERS) -> Self:
        return cls(str(path.absolute()), str(path), _stamp(path), drivers=drivers)

    @classmethod
    def of_member(cls, archive: Path, member: zipfile.ZipInfo) -> Self:
        is_deflated = member.compress_type != zipfile.ZIP_STORED
        source = f"{archive}/{member.filename}"
        return cls(str(archive.absolute()), source, _stamp(archive), member.filename, is_deflated)

    @property
    def is_remote(self) -> bool:
        return self.stamp is None

    def without_secrets(self, message: str) -> str:
        """Libraries quote a URL, or parts of it, in their errors."""
        parts = urlsplit(self.address)
        for secret in filter(None, (parts.query, parts.netloc.rpartition("@")[0])):
            message = message.replace(secret, "...")
        return message

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Every GDAL call on this raster is made inside this."""
        if self.is_remote:
            settings = _SETTINGS | _NO_SIDECARS | _PATIENCE
        else:
            # Listing a folder of thousands of chips costs far more than asking for each sidecar.
            sidecars = _NO_SIDECARS if self.member else {"GDAL_DISABLE_READDIR_ON_OPEN": "TRUE"}
            settings = _SETTINGS | _OFFLINE | sidecars
        try:
            with rasterio.Env(session=DummySession(), **settings):
                yield
        except UnicodeError as error:
            raise SceneError(
                f"{self.source} has a name or metadata that is not UTF-8 text ({error}). Save it as UTF-8."
            ) from error
        except (RasterioError, CPLE_BaseError, CRSError) as error:
            raise SceneError(self._explain(error)) from error

    def check_unchanged(self) -> None:
        if not self.is_remote and _stamp(Path(self.address)) != self.stamp:
            raise SceneError(f"{self.source} changed while it was being read. Run again once it is complete.")

    def open(self, token: str) -> DatasetReader:
        self.check_unchanged()
        if self.is_remote:
            # GDAL remembers what a URL held for the life of the process. The fragment, which is never
            # sent, makes it look again at each opening of the scene.
            path = f"/vsicurl/{self.address.partition('#')[0]}#{token}"
        elif self.is_deflated:
            # Seeking in a deflated member means inflating it from the start, again and again.
            path = str(scratch_copy(f"{token} member", self.source, self._extract).path)
        else:
            path = f"/vsizip/{{{self.address}}}/{self.member}" if self.member else self.address
        return DatasetReader(path, driver=list(self.drivers), sharing=False)

    def _extract(self, target: Path) -> None:
        try:
            with (
                zipfile.ZipFile(self.address) as archive,
                archive.open(str(self.member)) as packed,
                target.open("wb") as unpacked,
            ):
                shutil.copyfileobj(packed, unpacked)
        except ZIP_ERRORS as error:
            raise SceneError(f"Cannot unpack {self.source}: {error}. Download it again.") from error

    def _explain(self, error: BaseException) -> str:
        while error.__cause__ is not None:
            error = error.__cause__
        cause = str(error).rstrip(". \n")
        if self.is_remote:
            cause = self.without_secrets(cause)
            cause = re.sub(r"/vsicurl/[^\s']*|#[0-9a-f]{32}", "", cause)
            return (
                f"Cannot read {self.source}: {cause}. Check the connection, and that the address "
                "is that of a GeoTIFF or JPEG 2000 file which needs no login."
            )
        if "not recognized as" in cause:
            return (
                f"{self.source} is not a raster in a form that geoinfer reads, or its header is damaged. "
                "Give a GeoTIFF, JPEG 2000, VRT, PNG, JPEG, ENVI, .npy or .mat file, a Sentinel-2 "
                "product, a folder of band files or a STAC item."
            )
        return (
            f"Cannot read {self.source}, which is truncated or damaged ({cause}). Copy or download it again."
        )


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise SceneError(
            f"Cannot read {path}: {error.strerror}. Check the path, or restore the file."
        ) from error
    return status.st_size, status.st_mtime_ns
