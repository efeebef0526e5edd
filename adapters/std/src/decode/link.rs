//! Ids in links. Only the text is read: no link is ever opened.

use tallymark_core::Layout;

use super::{DISCORD, Found, INSTAGRAM, Site, is_digits};

/// Finds the id in the segments of a path.
type Find = fn(&[&str]) -> Option<String>;

const TWITTER: Site = ("twitter", Layout::TWITTER);
const MASTODON: Site = ("mastodon", Layout::MASTODON);
const SITES: [(Site, &[&str], Find); 4] = [
    (TWITTER, &["x.com", "twitter.com", "fxtwitter.com", "vxtwitter.com", "fixupx.com"], twitter),
    (DISCORD, &["discord.com", "discordapp.com", "discordapp.net"], discord),
    (("tiktok", Layout::TIKTOK), &["tiktok.com"], tiktok),
    (INSTAGRAM, &["instagram.com", "instagr.am", "threads.com", "threads.net"], instagram),
];

/// On a known site these have the id, if the path has none.
const ID_PARAMETERS: [&str; 4] = ["id", "tweet_id", "in_reply_to", "client_id"];
/// On a site that is not known, a number must be this long to be taken for an id.
const ID_DIGITS: usize = 13;
const SHORTCODE_ALPHABET: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
/// The shortcode of a private post has this many more characters after its id.
const PRIVATE_SUFFIX: usize = 28;

const NO_ID: &str = "found no id in the link; if it is a short link or one for sharing, open it \
                     and copy the address that it leads to";

/// `None` if the text is not a link.
pub(super) fn read(text: &str) -> Option<Result<Found, &'static str>> {
    // Markdown's [title](link), a chat's <link> or <link|title>, and the end of a sentence.
    let titled = text.strip_prefix('[').and_then(|text| text.split_once("]("));
    let text = titled.map_or(text, |(_, link)| link);
    let text = text.strip_prefix('<').and_then(|it| it.split_once('|')).map_or(text, |it| it.0);
    let text = text.trim_start_matches(['<', '(']).trim_end_matches(['>', ')', '.', '!']);
    let text = match text.split_once("://") {
        Some((scheme, rest)) => scheme.chars().all(char::is_alphabetic).then_some(rest)?,
        None => text,
    };
    let (host, rest) = text.split_once('/')?;
    let is_host = host.contains(char::is_alphabetic) || host.matches('.').count() == 3;
    if !is_host || !host.contains(['.', ':']) || host.contains([' ', '\t', ',', ';', '|']) {
        return None;
    } else if rest.contains(char::is_whitespace) {
        return Some(Err("expected one link, with nothing after it"));
    }
    // Twitter's old links have their path after `#!`.
    let path = rest.trim_start_matches("#!").split(['?', '#']).next()?;
    let path: Vec<_> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let host = format!(".{}", host.split(':').next()?.to_ascii_lowercase());
    let is_its = |domain: &&str| host.strip_suffix(domain).is_some_and(|it| it.ends_with('.'));
    let of = |site, text| Found { text, site: Some(site), is_sure: true };
    let known = SITES.iter().find(|(_, domains, _)| domains.iter().any(is_its));
    Some(match (known, mastodon(&path), &path[..]) {
        (Some(&(site, _, find)), ..) => {
            find(&path).or_else(|| in_query(rest)).map(|id| of(site, id)).ok_or(NO_ID)
        }
        (None, Some(id), _) => Ok(of(MASTODON, id)),
        // Mirrors of Twitter keep its paths.
        (None, None, [_user, "status", id, ..]) if id.len() >= ID_DIGITS && is_digits(id) => {
            Ok(Found { is_sure: false, ..of(TWITTER, (*id).into()) })
        }
        (None, None, _) => only_number(rest),
    })
}

fn in_query(link: &str) -> Option<String> {
    let mut pairs = link.split(['?', '&', '#']).filter_map(|pair| pair.split_once('='));
    pairs.find_map(|(name, id)| number(id).filter(|_| ID_PARAMETERS.contains(&name)))
}

fn twitter(path: &[&str]) -> Option<String> {
    match path {
        ["i", "user" | "lists" | "communities", id, ..] => number(id),
        _ => number_after(&["status", "statuses", "tweets", "article"], path),
    }
}

fn discord(path: &[&str]) -> Option<String> {
    match path {
        // A file's own name may be a number too.
        ["attachments" | "ephemeral-attachments", _channel, id, ..] => number(id),
        ["avatars" | "icons" | "banners" | "emojis" | "stickers", id, ..] => number(id),
        // The server, then the channel, then the message: the link is to the last.
        ["channels" | "users" | "events", .., id] => number(id),
        ["api" | "developers", ..] => path.iter().rev().find_map(|id| number(id)),
        _ => None,
    }
}

fn tiktok(path: &[&str]) -> Option<String> {
    number_after(&["video", "photo", "v", "embed", "v1", "v2"], path)
}

fn instagram(path: &[&str]) -> Option<String> {
    match path {
        // These have other codes in the same place. `c` leads to a comment.
        ["share", ..] | ["stories", "highlights", ..] | [_, "audio" | "videos", ..] => None,
        [_, _, "c", ..] => None,
        ["stories", _user, id, ..] => number(id),
        ["p" | "reel" | "reels" | "tv", code, ..] | [_, "p" | "reel" | "post", code, ..] => {
            shortcode(code)
        }
        _ => None,
    }
}

/// A server can have any name, so only the path tells.
fn mastodon(path: &[&str]) -> Option<String> {
    match path {
        [user, id, ..] | ["web" | "deck", user, id, ..] if user.starts_with('@') => number(id),
        ["users", _, "statuses", id, ..]
        | ["ap", "users", _, "statuses", id, ..]
        | ["web", "statuses", id, ..]
        | ["api", "v1", "statuses", id, ..] => number(id),
        _ => None,
    }
}

/// For the links of any other site, such as a shop's own.
fn only_number(link: &str) -> Result<Found, &'static str> {
    let words = link.split(|c: char| !c.is_alphanumeric());
    let mut numbers = words.filter(|word| word.len() >= ID_DIGITS && is_digits(word));
    let first = numbers.next().ok_or(NO_ID)?;
    if numbers.any(|other| other != first) {
        return Err("the link has several numbers that could be the id; give the id alone");
    }
    Ok(Found { text: first.into(), site: None, is_sure: false })
}

/// The id in base 64.
fn shortcode(code: &str) -> Option<String> {
    let end = if code.len() > PRIVATE_SUFFIX { code.len() - PRIVATE_SUFFIX } else { code.len() };
    let id = code.get(..end)?.chars().try_fold(0u64, |id, symbol| {
        id.checked_mul(64)?.checked_add(SHORTCODE_ALPHABET.find(symbol)? as u64)
    });
    id.map(|id| id.to_string())
}

fn number_after(words: &[&str], path: &[&str]) -> Option<String> {
    let mut pairs = path.windows(2).filter(|pair| words.contains(&pair[0]));
    pairs.find_map(|pair| number(pair[1]))
}

/// It may have an extension, such as `.html`.
fn number(segment: &str) -> Option<String> {
    let stem = segment.trim_end_matches(char::is_alphanumeric).strip_suffix('.');
    Some(stem.unwrap_or(segment)).filter(|it| is_digits(it)).map(Into::into)
}
