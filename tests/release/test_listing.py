from listing import breaks, with_numbered_constants, without_new_defaults, without_settled_bounds

RELEASED = {"Clock | trait", "Clock | demands now", "Clock::now | fn(&Self) -> u64"}


def test_additions_pass() -> None:
    added = {"Clock::tick | fn(&Self)", "Pool | trait", "Pool | demands lease"}
    assert breaks(RELEASED, RELEASED | added) == []


def test_a_changed_signature_fails() -> None:
    current = {it.replace("u64", "i64") for it in RELEASED}
    assert breaks(RELEASED, current) == ["gone or changed: Clock::now | fn(&Self) -> u64"]


def test_a_new_demand_of_a_released_subject_fails() -> None:
    current = RELEASED | {"Clock | demands tick"}
    assert breaks(RELEASED, current) == ["new demand: Clock | demands tick"]


def test_a_dropped_demand_passes() -> None:
    assert breaks(RELEASED, RELEASED - {"Clock | demands now"}) == []


def test_an_empty_listing_fails() -> None:
    assert len(breaks(RELEASED, set())) == 2


def test_only_bounds_that_cannot_fail_are_left_out() -> None:
    plain, generic = (f"Op | impl{it} defmt::Format for Op{it}" for it in ["<'l0>", "<T0>"])
    assert without_settled_bounds(f"{plain} where [A]: B  [defmt]") == f"{plain}  [defmt]"
    assert without_settled_bounds(f"{generic} where T0: B") == f"{generic} where T0: B"


def test_a_new_constant_passes_only_with_a_default_and_for_every_value() -> None:
    released = {"S | struct<const N: u8>", "S::f | impl<const C0: u8> S<C0>: fn()"}

    def count_breaks(added: str, method: str) -> int:
        current = {f"S | struct<const N: u8, {added}>", f"S::f | {method}"}
        seen = without_new_defaults(released, current)
        return len(breaks(released, set(map(with_numbered_constants, seen))))

    for_all = "impl<const A: u8, const B: u8> S<A, B>: fn()"
    assert count_breaks("const M: u8 = 0", for_all) == 0
    assert count_breaks("const M: u8", for_all) == 2
    assert count_breaks("const M: u8 = 0", "impl<const A: u8> S<A, 1>: fn()") == 1
    assert count_breaks("const M: u8 = 0", f"{for_all} -> [u8; B]") == 1
