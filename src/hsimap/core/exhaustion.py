"""Messages for failures of the machine: no memory left, a full disk, or anything else that the system refuses."""

import errno
import re
import tempfile

from hsimap.core.messages import File, Message, Option, setting

# PyTorch raises a RuntimeError when memory runs out, so only the text tells it from other errors.
_TORCH_GPU_FULL = re.compile(r"(CUDA|HIP|MPS)\b.{0,20}out of memory|_STATUS_\w*ALLOC\w*_FAILED|Invalid buffer size")
_TORCH_CPU_FULL = re.compile(r"DefaultCPUAllocator|std::bad_alloc")
_REQUESTED_AMOUNT = re.compile(r"allocate ([\d.]+) (bytes|[KMGTPE]i?B)")
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)  # a full disk, a full quota, a file that is too large


def memory_message(error: BaseException) -> Message | None:
    """Return what to tell the user if this error, or one that caused it, says that memory ran out. Otherwise None.

    >>> memory_message(MemoryError("Unable to allocate 7.28 TiB for an array"))[:43]
    'Out of memory: 7.28 TiB more were needed. U'
    """
    text = str(error)
    values = {"amount": _amount_clause(text), "tile": Option("tile"), "threads": Option("threads")}
    if isinstance(error, RuntimeError) and _TORCH_GPU_FULL.search(text):
        return Message(
            "Out of memory on the GPU{amount}. Train with a smaller batch or patch, as in {batch}, "
            "map with a smaller {tile}, or use {cpu}.",
            batch=setting("batch", 8),
            cpu=Option("device", "cpu"),
            **values,
        )
    if isinstance(error, RuntimeError) and _TORCH_CPU_FULL.search(text):
        return Message(
            "Out of memory{amount}. Train with a smaller batch or patch, as in {batch}, "
            "map with a smaller {tile} and fewer {threads}, or use the method context.",
            batch=setting("batch", 8),
            **values,
        )
    if _is_memory_error(error):
        return Message(
            "Out of memory{amount}. Use fewer {threads} and a smaller {tile} where the command has them, "
            "close other programs, or cut the image into parts.",
            **values,
        )
    return memory_message(error.__cause__) if error.__cause__ else None


def _is_memory_error(error: BaseException) -> bool:
    """Say whether Python, the operating system or GDAL refused memory."""
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True
    # GDAL's error classes are not public, so this one is known by its name.
    return isinstance(error, MemoryError) or type(error).__name__ == "CPLE_OutOfMemoryError"


def _amount_clause(error_text: str) -> str:
    """Return a clause on how much memory was asked for, or an empty string if the error does not say."""
    match = _REQUESTED_AMOUNT.search(error_text)
    if not match:
        return ""
    number, unit = match.groups()
    if unit == "bytes":
        return f": {float(number) / 2**20:,.0f} MiB more were needed"
    return f": {number.rstrip('.')} {unit} more were needed"  # NumPy writes "512. MiB"


def system_message(error: BaseException) -> Message | None:
    """Return what to tell the user if the machine is at fault, or None for any other error."""
    out_of_memory = memory_message(error)
    if out_of_memory:
        return out_of_memory
    if isinstance(error, RuntimeError) and "can't start new thread" in str(error):
        return Message(
            "The system has no room for another thread. Use fewer {threads}, or raise its limits (ulimit -u and -v).",
            threads=Option("threads"),
        )
    if isinstance(error, RuntimeError) and "determine home directory" in str(error):
        return Message("A path begins with ~, but there is no such home folder. Give the whole path, or set HOME.")
    if isinstance(error, OSError):
        return _os_error_message(error)
    return None


def _os_error_message(error: OSError) -> Message:
    """Give the system's own words for the cause, after the file if it names one, and then advice."""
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
