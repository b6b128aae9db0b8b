"""Finds the reader of a profile, and joins what it reads to a module."""

from irdump.api.detection import detect, wrong_file
from irdump.errors import ReadError
from irdump.model import Module
from irdump.plugin.profiles import Profile, ProfileReader, choose_runs
from irdump.plugin.registry import Registry
from irdump.plugin.source import Source
from irdump.transforms.annotation import annotate
from irdump.transforms.annotation.shapes import in_symbols

PROFILE_READERS = {
    "onnxruntime": "irdump.formats.onnxruntime.events",
    "tensorrt": "irdump.formats.tensorrt.profiles",
    "torch": "irdump.formats.fx.profiles",
}

profile_readers = Registry[ProfileReader](
    ProfileReader, "profile reader", "irdump.profiles", PROFILE_READERS
)


def with_profile(module: Module, runs: int | None, source: Source) -> Module:
    """Return the module with the times, backends and order of the profile in that source."""
    read = _reader(source).read(source)
    profiles = (
        (read.fitted(module) if read.fitted else [read]) if isinstance(read, Profile) else read
    )
    shown, groups = choose_runs(profiles, runs)
    joined = annotate(module, shown, source.warn)
    joined.run_groups = in_symbols(module, profiles, groups)
    return joined


def _reader(source: Source) -> ProfileReader:
    for names in (lambda: profile_readers.built_in, lambda: profile_readers.plugins):
        claims = [name for name in names() if profile_readers[name].detect(source)]
        if len(claims) > 1:
            raise ReadError(f"is claimed by the profile readers {' and '.join(claims)}")
        if claims:
            return profile_readers[claims[0]]
    if not source.is_folder and source.live is None and not source.head.strip():
        raise ReadError("is empty; a runtime writes its profile only when profiling ends")
    try:
        format = detect(source)
    except ReadError:
        if wrong := wrong_file(source):
            raise wrong from None
        known = "; ".join(profile_readers[name].description for name in profile_readers)
        raise ReadError(f"is no profile that irdump knows. Those are: {known}") from None
    raise ReadError(f"is a graph ({format}) and not a profile; read it on its own")
