import pytest

from trawl.core.net.guard import Guard, is_global, to_exclusion

PRIVATE = """0.0.0.0 127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.8 192.0.2.7
198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff0e::1 2001:db8::1 ::10.0.0.1
::ffff:127.0.0.1 64:ff9b::a00:1 2002:7f00:1::"""
PUBLIC = "1.2.3.4 172.32.0.1 100.128.0.1 2a00:1::1 ::ffff:1.2.3.4 64:ff9b::102:304"


@pytest.mark.parametrize("address", PRIVATE.split())
def test_addresses_that_are_not_global(address):
    assert not is_global(address)
    assert address in Guard(allow_private=False).refuses_address("a.test", address)
    assert Guard(allow_private=True).refuses_address("a.test", address) is None


@pytest.mark.parametrize("address", PUBLIC.split())
def test_global_addresses(address):
    assert Guard(allow_private=False).refuses_address("a.test", address) is None


def test_only_the_typed_host_is_trusted():
    guard = Guard(allow_private=False, trusted=["a.test"])
    assert guard.refuses_address("a.test", "127.0.0.1") is None
    assert guard.refuses_address("b.a.test", "127.0.0.1")


def test_an_excluded_name_covers_its_subdomains_and_nothing_else():
    guard = Guard(allow_private=True, exclude=["a.test", "gov"])
    hosts = ["a.test", "www.a.test", "a.test.", "x.gov", "ba.test", "a.test.other", "gov.test"]
    assert [host for host in hosts if guard.refuses_name(host)] == hosts[:4]


def test_an_excluded_network_holds_in_every_spelling():
    guard = Guard(allow_private=True, exclude=["1.2.3.0/24", "2a00:1::/32"])
    addresses = ["1.2.3.255", "::ffff:1.2.3.4", "64:ff9b::102:304", "2a00:1:ffff::1", "1.2.4.0", "2a00:2::1"]
    assert [address for address in addresses if guard.refuses_address("a.test", address)] == addresses[:4]


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        ("https://A.test/x", "a.test"),
        ("*.a.test", "a.test"),
        (".gov", "gov"),
        ("1.2.3.4", "1.2.3.4/32"),
        ("1.2.3.4/24", "1.2.3.0/24"),
        ("1.2.3.4/33", None),
        ("please", None),
    ],
)
def test_exclusions_as_people_write_them(text, entry):
    assert to_exclusion(text) == entry
