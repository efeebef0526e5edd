//! Ids in the notations of Discord's messages and Instagram's API.

use super::{DISCORD, Found, INSTAGRAM, is_digits};

/// The ids of both sites have had at least this many digits since their layouts' first hours.
const ID_DIGITS: usize = 14;

/// `None` if the text is not such a notation.
pub(super) fn read(text: &str) -> Option<Result<Found, &'static str>> {
    if let Some((media, user)) = text.split_once('_')
        && is_digits(media)
        && is_digits(user)
        && media.len() >= ID_DIGITS
    {
        // Facebook joins a page's id and a post's in the same way.
        return Some(Ok(Found { text: media.into(), site: Some(INSTAGRAM), is_sure: false }));
    }
    // Discord copies a message's id after its channel's when Shift is held.
    if let Some((channel, message)) = text.split_once('-')
        && [channel, message].iter().all(|id| is_digits(id) && id.len() >= ID_DIGITS)
    {
        return Some(Ok(Found { text: message.into(), site: Some(DISCORD), is_sure: false }));
    }
    // Discord shows the notation of whatever follows a backslash.
    let inner = text.trim_start_matches('\\').strip_prefix('<')?.strip_suffix('>')?;
    if inner.starts_with("t:") {
        return Some(Err("this is a Discord timestamp, which has Unix seconds and no id"));
    }
    let id = match ["@!", "@&", "@", "#"].iter().find_map(|sign| inner.strip_prefix(sign)) {
        Some(id) => id,
        // An emoji, an animated one, or a command.
        None if [":", "a:", "/"].iter().any(|sign| inner.starts_with(sign)) => {
            inner.rsplit(':').next()?
        }
        None => return None,
    };
    let found = Found { text: id.into(), site: Some(DISCORD), is_sure: true };
    Some(
        is_digits(id).then_some(found).ok_or("expected one Discord mention, with its id in digits"),
    )
}
