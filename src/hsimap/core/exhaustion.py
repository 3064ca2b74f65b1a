"""Messages for failures that are the machine's: no memory left, a full disk, and whatever else the system refuses."""

import errno
import re
import tempfile

from hsimap.core.messages import File, Message, Option, setting

# PyTorch raises a RuntimeError for all of these, so only the text tells them apart.
_ON_GPU = re.compile(r"(CUDA|HIP|MPS)\b.{0,20}out of memory|_STATUS_\w*ALLOC\w*_FAILED|Invalid buffer size")
_IN_NETWORK = re.compile(r"DefaultCPUAllocator|std::bad_alloc")
_AMOUNT = re.compile(r"allocate ([\d.]+) (bytes|[KMGTPE]i?B)")
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def memory_message(error: BaseException) -> Message | None:
    """What to tell the user if this error, or one that caused it, says that memory ran out.

    >>> memory_message(MemoryError("Unable to allocate 7.28 TiB for an array"))[:43]
    'Out of memory: 7.28 TiB more were needed. U'
    """
    text = str(error)
    values = {"amount": _amount(text), "tile": Option("tile"), "threads": Option("threads")}
    if isinstance(error, RuntimeError) and _ON_GPU.search(text):
        return Message(
            "Out of memory on the GPU{amount}. Train with a smaller batch or patch, as in {batch}, "
            "map with a smaller {tile}, or use {cpu}.",
            batch=setting("batch", 8),
            cpu=Option("device", "cpu"),
            **values,
        )
    if isinstance(error, RuntimeError) and _IN_NETWORK.search(text):
        return Message(
            "Out of memory{amount}. Train with a smaller batch or patch, as in {batch}, "
            "map with a smaller {tile} and fewer {threads}, or use the method context.",
            batch=setting("batch", 8),
            **values,
        )
    if (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or type(error).__name__ == "CPLE_OutOfMemoryError"  # GDAL's errors are not public
    ):
        return Message(
            "Out of memory{amount}. Use fewer {threads} and a smaller {tile} where the command has them, "
            "close other programs, or cut the image into parts.",
            **values,
        )
    return memory_message(error.__cause__) if error.__cause__ else None


def _amount(text: str) -> str:
    if not (found := _AMOUNT.search(text)):
        return ""
    number, unit = found.groups()
    amount = f"{float(number) / 2**20:,.0f} MiB" if unit == "bytes" else f"{number.rstrip('.')} {unit}"
    return f": {amount} more were needed"


def system_message(error: BaseException) -> Message | None:
    """What to tell the user if the machine is at fault. None for any other error."""
    if message := memory_message(error):
        return message
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return Message(
            "The system has no room for another thread. Use fewer {threads}, or raise its limits (ulimit -u and -v).",
            threads=Option("threads"),
        )
    if isinstance(error, RuntimeError) and "determine home directory" in str(error):
        return Message("A path begins with ~, but there is no such home folder. Give the whole path, or set HOME.")
    if not isinstance(error, OSError):
        return None
    cause = (error.strerror or str(error) or type(error).__name__).rstrip(". ")
    if error.filename is not None:
        cause = Message("{file}: {cause}", file=File(str(error.filename)), cause=cause)
    if error.errno in _NO_SPACE:
        return Message(
            "{cause}. Free some space where the output goes and in {folder}, or set TMPDIR to a roomier folder.",
            cause=cause,
            folder=tempfile.tempdir or "the folder for temporary files",
        )
    if "temporary directory" in cause:
        return Message("{cause}. Set TMPDIR to a folder that you may write to.", cause=cause)
    return Message("{cause}. Check that the files and folders can be reached, and that you may use them.", cause=cause)
