import pytest

from tests.analyses.cases import FIELDS, FINDS, MISSES
from tests.analyses.seeding import AWS
from trawl.analysis import masking
from trawl.analysis.base import analyses_of
from trawl.analysis.census.eggs import MIN_POINTS, signals
from trawl.analysis.census.summary.lines import Line, read


def detect(detector, header):
    name, _, value = header.partition(": ")
    line = Line(name.lower(), masking.mask(value, name.lower()), value)
    return [find[FIELDS[detector]] for find in analyses_of("census")[detector].detect(line)]


@pytest.mark.parametrize(("detector", "header"), [(name, header) for name in FINDS for header in FINDS[name]])
def test_a_find(detector, header):
    assert detect(detector, header) == [FINDS[detector][header]]


@pytest.mark.parametrize(("detector", "header"), [(name, header) for name in MISSES for header in MISSES[name]])
def test_a_near_miss(detector, header):
    assert detect(detector, header) == []


def points(header):
    name, _, value = header.partition(": ")
    return sum(points for points, _ in signals(name.lower(), value))


@pytest.mark.parametrize(
    "header",
    [
        "X-Quokka: smiles at every request",
        "Gardening-Tip: water the ferns before noon",
        "Server: a toaster in the attic",
        "Expires: when pigs fly",
        "X-Motto: These aren't the droids you're looking for",
        "X-Mood: grumpy",
        "X-Shrug: ¯\\_(ツ)_/¯",
        "X-Lalala: 1",
        "X-Privet: привет всем кто это читает",
        "X-Salut: bonjour et merci de votre visite",
        "X-Powered-By: Commodore 64",
        "Server: ZX Spectrum 48K",
        "X-Kilroy: was-here",
        "X-Winter: is_coming",
        "X-Kilroy-Was-Here: 1",
        "X-Hygge: Hvis du læser dette, så skylder du os en øl",
        "X-Besked: vi ses i morgen til kaffe og kage",
        "X-Terve: Miksi luet näitä otsakkeita?",
        "X-Witaj: Nie ma tu nic ciekawego, idź dalej",
        "Server: Selamat datang di rumah kami",
        "Set-Cookie: flavour=oatmeal and raisin; Path=/",
    ],
)
def test_what_a_person_wrote_scores_well(header):
    assert points(header) >= 2.5


@pytest.mark.parametrize(
    "header",
    [
        "X-Request-Id: 9f86d081-884c-7d65-9a2f-eaa0c55ad015",
        "X-Falcon-Id: 9f86d081884c7d65",
        "X-Generated: Sat, 17 Jan 2026 02:33:13 GMT",
        "Content-Security-Policy: sandbox allow-top-navigation-by-user-activation; default-src 'none'",
        "X-Cache: Miss from cloudfront",
        "X-Pad: avoid browser bug",
        "X-Cache-Reason: page is not cached for logged in users",
        "X-Backend-Server: production-frontend",
        "Server: Apache/2.4.58 (Debian)",
        "X-Powered-By: Chamilo 1",
        "X-Served-By: nes-web01.corp.test",
        "X-Device: is-mobile",
        "X-Acme: not-in-cache",
        "X-Acme-Mode: on",
        "Surrogate-Key: accueil une actualites rubrique meteo",
        "X-Regions: norge, sverige, danmark, suomi",
        "Server: Zorvex Anwendungs Dienst Plattform",
        "X-Error: forbindelsen til databasen blev afbrudt",
    ],
)
def test_ids_dates_policies_and_boilerplate_sink(header):
    assert points(header) < 1


@pytest.mark.parametrize("header", ["X-Powered-By: Toaster 3000", "X-Powered-By: Unicorns"])
def test_a_whimsical_stack_is_an_egg(header):
    assert points(header) >= MIN_POINTS


@pytest.mark.parametrize("piece", ["a", "a.", "://a:", "eyJ-", "10.", "<a ", " "])
def test_the_longest_value_cannot_stall_a_detector(piece):
    """With a pattern that backtracks, this would outlast the suite's timeout."""
    value = piece * (250_000 // len(piece)) + f"@ {AWS}"
    for name in ("x-hiring", "set-cookie", "authorization"):
        line = read(name, value)[1]
        finds = {detector: list(analyses_of("census")[detector].detect(line)) for detector in [*FIELDS, "eggs"]}
        assert finds["secrets"][0] == {"kind": "AWS access key"}
        assert AWS not in line.value
