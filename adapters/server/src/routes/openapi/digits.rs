//! Limits for the integers that travel as strings, which only a pattern can give.

/// A regular expression for the decimal integers from `low` to `high`, with no leading zeros.
pub(super) fn between(low: u64, high: u64) -> String {
    let (mut choices, mut from, high) = (Vec::new(), u128::from(low), u128::from(high));
    while from <= high {
        // The most digits that can be left free, and then the most values of the digit before them.
        let fits = |free: &u32| {
            from > 0 && from % 10u128.pow(*free) == 0 && from + 10u128.pow(*free) <= high + 1
        };
        let free = (1..20).rev().find(fits).unwrap_or(0);
        let (size, first) = (10u128.pow(free), from / 10u128.pow(free) % 10);
        let count = (10 - first).min((high + 1 - from) / size);
        let fixed = Some(from / size / 10).filter(|&it| it > 0).map(|it| it.to_string());
        let head = format!("{}[{first}-{}]", fixed.unwrap_or_default(), first + count - 1);
        match choices.last_mut() {
            Some((same, _, most)) if *same == head && *most + 1 == free => *most = free,
            _ => choices.push((head, free, free)),
        }
        from += count * size;
    }
    let choice = |(head, least, most): (String, u32, u32)| match most {
        0 => head,
        _ if least == most => format!("{head}[0-9]{{{most}}}"),
        _ => format!("{head}[0-9]{{{least},{most}}}"),
    };
    Vec::from_iter(choices.into_iter().map(choice)).join("|")
}

#[test]
fn a_range_is_split_at_round_numbers() {
    assert_eq!(
        between(1, 2345),
        "[1-9][0-9]{0,2}|[1-1][0-9]{3}|2[0-2][0-9]{2}|23[0-3][0-9]{1}|234[0-5]"
    );
    assert_eq!(between(0, 99), "[0-9]|[1-9][0-9]{1}");
    assert_eq!(between(87, 100), "8[7-9]|[9-9][0-9]{1}|10[0-0]");
}
