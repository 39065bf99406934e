"""Telling DLLs apart by their names."""

import re

_OF_WINDOWS = re.compile(
    r"(api|ext)-ms-.+|ntdll|kernel(32|base)|(user|gdi|shell|advapi|ole|oleaut|comctl|comdlg|imm"
    r"|crypt|secur|wsock|opengl|glu|msimg|msacm|msvfw)32|ws2_32|mswsock|winmm|wininet|winhttp"
    r"|winspool\.drv|shlwapi|shcore|version|psapi|iphlpapi|userenv|setupapi|rpcrt4|bcrypt.*"
    r"|dbghelp|imagehlp|uxtheme|dwmapi|gdiplus|d3d\d+|dxgi|ddraw|dsound|dinput8?|xinput.+"
    r"|msvcrtd?|msvcr\d+d?|vcruntime\d+d?|ucrtbased?"
)


def stem(library: str) -> str:
    """One spelling for each DLL: without its folder, its letter case or `.dll`."""
    return re.split(r"[/\\]", library)[-1].lower().removesuffix(".").removesuffix(".dll")


def is_of_windows(library: str) -> bool:
    """Whether it is a part of the system, which tgen stands in for and a profile does not list."""
    return _OF_WINDOWS.fullmatch(stem(library)) is not None
