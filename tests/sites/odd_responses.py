"""Responses that break the rules, and whether Chromium 156 shows their page: it does unless they are REFUSED."""

import gzip
import zlib

import brotli

PAGE = b"<!doctype html><title>Here</title><a href=/next>next</a>"
TYPE = b"Content-Type: text/html\r\n"
GZIP = gzip.compress(PAGE, mtime=0)


def answer(lines=b"", body=PAGE, start=b"HTTP/1.1 200 OK"):
    return start + b"\r\n" + TYPE + (lines + b"\r\n" if lines else b"") + b"\r\n" + body


def chunked(form=b"%x\r\n%b\r\n0\r\n\r\n", coding=b"chunked", body=PAGE, lines=b""):
    return answer(lines + b"Transfer-Encoding: " + coding, form % (len(body), body))


def packed(coding, body):
    return answer(b"Content-Encoding: " + coding, body)


WHOLE = {
    "no reason": answer(start=b"HTTP/1.1 200"),
    "no status": answer(start=b"HTTP/1.1 OK"),
    "only a version": answer(start=b"HTTP/1.1"),
    "no version": answer(start=b"HTTP 200 OK"),
    "lower case": answer(start=b"http/1.1 200 ok"),
    "version 2": answer(start=b"HTTP/2 200"),
    "no space before the reason": answer(start=b"HTTP/1.1 200OK"),
    "no space before the status": answer(start=b"HTTP/1.1200 OK"),
    "blank lines first": answer(start=b"\r\n\r\nHTTP/1.1 200 OK"),
    "a byte order mark first": answer(start=b"\xef\xbb\xbfHTTP/1.1 200 OK"),
    "bare line feeds": answer().replace(b"\r\n", b"\n"),
    "a long line": answer(b"Content-Security-Policy: " + b"a" * 100_000),
    "many lines": answer(b"\r\n".join(b"X-%d: 1" % number for number in range(2000))),
    "no name": answer(b": nothing"),
    "a length twice": answer(b"Content-Length: %d\r\nContent-Length: %d" % (len(PAGE), len(PAGE))),
    "a length in a list": answer(b"Content-Length: %d, %d" % (len(PAGE), len(PAGE))),
    "a length in words": answer(b"Content-Length: many"),
    "a negative length": answer(b"Content-Length: -1"),
    "an empty length": answer(b"Content-Length:"),
    "an endless length": answer(b"Content-Length: " + b"9" * 5000),
    "more than its length": answer(b"Content-Length: %d" % len(PAGE), PAGE + b"\n\nmore"),
    "chunks and lengths": chunked(lines=b"Content-Length: 3\r\nContent-Length: 4\r\n"),
    "chunks with line feeds": chunked(b"%x\n%b\n0\n\n"),
    "chunks with extras": chunked(b"00%X  ;a=b\r\n%b\r\n0\r\nTrailer: 1\r\n\r\n"),
    "no line after the last chunk": chunked(b"%x\r\n%b\r\n0\r\n"),
    "chunked twice": chunked(lines=b"Transfer-Encoding: chunked\r\n"),
    "chunked in a list": chunked(coding=b"identity, Chunked"),
    "chunked in name, in HTTP 1.0": answer(b"Transfer-Encoding: chunked", start=b"HTTP/1.0 200 OK"),
    "an unknown transfer coding": answer(b"Transfer-Encoding: binary"),
    "a charset for a coding": packed(b"UTF-8", PAGE),
    "codings that are none": packed(b"identity, none", PAGE),
    "an unknown coding after gzip": packed(b"gzip, utf-8", PAGE),
    "x-gzip": packed(b"X-GZIP", GZIP),
    "gzip twice": packed(b"gzip\r\nContent-Encoding: gzip", gzip.compress(GZIP, mtime=0)),
    "gzip in brotli": packed(b"gzip, br", brotli.compress(GZIP)),
    "gzip without its trailer": packed(b"gzip", GZIP[:-8]),
    "gzip with a wrong checksum": packed(b"gzip", GZIP[:-8] + bytes(8)),
    "gzip with a comment for a trailer": packed(b"gzip", GZIP[:-8] + b"<!-- cached -->"),
    "gzip and then more": packed(b"gzip", GZIP + b"<!-- cached -->"),
    "deflate": packed(b"deflate", zlib.compress(PAGE)),
    "bare deflate": packed(b"deflate", zlib.compress(PAGE, wbits=-15)),
    "deflate without its trailer": packed(b"deflate", zlib.compress(PAGE)[:-4]),
}
TRUNCATED = {
    "no last chunk": chunked(b"%x\r\n%b\r\n"),
    "no end to a chunk": chunked(b"%x\r\n%b"),
    "half a chunk": chunked(b"1%x\r\n%b"),
    "no last chunk, packed": chunked(b"%x\r\n%b\r\n", body=GZIP, lines=b"Content-Encoding: gzip\r\n"),
    "less than its length": answer(b"Content-Length: 5000"),
    "the length before packing": answer(b"Content-Length: 5000\r\nContent-Encoding: gzip", GZIP),
}
REFUSED = {
    "two lengths": answer(b"Content-Length: 3\r\nContent-Length: 4"),
    "chunked in name": answer(b"Transfer-Encoding: chunked", PAGE + b"\r\n"),
    "gzip in name": packed(b"gzip", PAGE),
    "gzip twice in name": packed(b"gzip, gzip", GZIP),
    "gzip called deflate": packed(b"deflate", GZIP),
    "deflate called gzip": packed(b"gzip", zlib.compress(PAGE)),
    "no head": PAGE,
    "nothing of its length": answer(b"Content-Length: 5000", b""),
}
