"""Asks Linux which user is at the other end of a loopback connection. See sock_diag(7).

It is one lookup in the kernel's hash table, where /proc/net/tcp would list the many sockets of a census.
"""

import socket
import struct
from ipaddress import IPv6Address, ip_address

Endpoint = tuple[str, int]

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, _TCP_LISTEN = 4, 20, 1, 10
_ALL_STATES, _NO_COOKIE = 0xFFFFFFFF, b"\xff" * 8
_HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
_REQUEST = struct.Struct("=BB2xI2s2s16s16s4x8s")  # inet_diag_req_v2: family, protocol, states, ports, addresses, cookie
_ANSWER = struct.Struct("=xB62xII")  # inet_diag_msg: state, uid, inode


def user_of(client: Endpoint, server: Endpoint) -> int | None:
    """The user who holds the client's socket. None if nobody does. Raises OSError if the kernel cannot be asked."""
    source, destination = _packed(client[0]), _packed(server[0])
    family = socket.AF_INET if len(source) == 4 else socket.AF_INET6
    ports = client[1].to_bytes(2), server[1].to_bytes(2)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ALL_STATES, *ports, source, destination, _NO_COOKIE)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
        answer = kernel.recv(4096)
    if _HEADER.unpack_from(answer)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    state, uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
    # A socket that was closed has no inode, and passes for root's. For one that is gone, a listener may be given.
    return int(uid) if inode and state != _TCP_LISTEN else None


def _packed(host: str) -> bytes:
    address = ip_address(host)
    return (address.ipv4_mapped or address if isinstance(address, IPv6Address) else address).packed
