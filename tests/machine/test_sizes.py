import pytest

from hotloop import InputError
from hotloop.machine.caches import Cache
from hotloop.machine.sizes import format_size, parse_caches, parse_size


@pytest.mark.parametrize(
    ("texts", "size"),
    [
        (["32K", "32k", "32KiB", "32kb", " 32 KB ", "32Ki", "32768", "32768B", "32 kbytes"], 32768),
        (["1m", "1M", "1MiB", "1024K"], 1 << 20),
        (["1.5M", ".00146484375G"], 3 << 19),
        (["1e6", "1E+6", "1_000_000", "1000000.0", "+1000000"], 10**6),
        (["0"], 0),
        (["9007199254740993"], 2**53 + 1),
    ],
)
def test_sizes_as_people_type_them(texts, size):
    assert [parse_size(text) for text in texts] == [size] * len(texts)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "not a size") for text in ("", "K", "-1", "1,5M", "32Q", "nan", "1e999999999")),
        ("9" * 5000, "not a size"),
        ("1.5", "not a whole number"),
        ("1e-3", "not a whole number"),
        ("1e30", "too large"),
    ],
)
def test_a_bad_size_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_size(text)


def test_sizes_are_printed_in_their_largest_unit():
    sizes = [0, 64, 1023, 1024, 1280 << 10, 3 << 30]
    expected = ["0 B", "64 B", "1023 B", "1 KiB", "1.25 MiB", "3 GiB"]
    assert list(map(format_size, sizes)) == expected


def test_caches_are_named_from_the_first_level_on():
    first, second = parse_caches("32K:8:64, 1m : 16 : 128")
    assert (first, second) == (Cache("L1", 32768, 8, 64), Cache("L2", 1 << 20, 16, 128))
    assert (first.sets, first.lines) == (64, 512)


def test_ways_and_line_may_be_left_out_or_full():
    shapes = [(cache.ways, cache.line) for cache in parse_caches("32K,48K:12,4K:Full:32,")]
    assert shapes == [(8, 64), (12, 64), (128, 32)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a size"),
        ("32K::64", "not a size"),
        ("32K:8:64:1M:16:64", "L1 has 6 parts"),
        ("32K:8:64,1M:0:64", "L2: a cache needs at least one way"),
        ("32K:8:48", "not a power of two"),
        ("32K:full:0", "not a power of two"),
        ("32:8:64", "unit such as K"),
        ("32K:12:64", "nearest size that does is 33024"),
    ],
)
def test_a_bad_cache_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_caches(text)
