"""How many bytes of arguments each of Windows' 32-bit functions removes from the stack."""

import functools
from pathlib import Path

from tgen.emulator.windows.dll_names import stem

TABLE = Path(__file__).with_suffix(".txt")

# Visual C++ imports these from ws2_32 by number. Each run of names follows its first ordinal.
_SOCKET_RUNS = {
    1: "accept bind closesocket connect getpeername getsockname getsockopt htonl htons ioctlsocket "
    "inet_addr inet_ntoa listen ntohl ntohs recv recvfrom select send sendto setsockopt shutdown "
    "socket",
    51: "gethostbyaddr gethostbyname getprotobyname getprotobynumber getservbyname getservbyport "
    "gethostname",
    111: "WSAGetLastError WSASetLastError",
    115: "WSAStartup WSACleanup",
    151: "__WSAFDIsSet",
}
_SOCKETS = {
    str(ordinal): name
    for first, names in _SOCKET_RUNS.items()
    for ordinal, name in enumerate(names.split(), first)
}


def popped_by(name: str) -> int:
    """For a name, or an ordinal such as "ws2_32#115". 0 if it is cdecl or unknown."""
    library, is_ordinal, number = name.rpartition("#")
    if is_ordinal and stem(library) == "ws2_32":
        name = _SOCKETS.get(number, name)
    return _sizes().get(name, 0)


@functools.cache
def _sizes() -> dict[str, int]:
    rows = map(str.split, TABLE.read_text("ascii").splitlines()[1:])
    return {name: int(size) for size, *names in rows for name in names}
