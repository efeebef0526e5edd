//! What a failover can lose.

use tallymark_std::Severity::{self, Fail, Warn};

/// A line for each standby: its role, a space, and its name. An ordinary user sees only the names.
/// A subscriber of logical replication has a database, and is no standby unless commits wait for it.
pub(super) const STANDBYS: &str = "
    SELECT string_agg(
        CASE WHEN r.state IS NULL THEN 'hidden' WHEN r.state = 'streaming' THEN r.sync_state
            ELSE 'async' END || ' ' || r.application_name,
        chr(10) ORDER BY r.application_name)
    FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
    WHERE r.state IS DISTINCT FROM 'backup' AND (a.datid IS NULL OR r.sync_state <> 'async'
        OR r.state IS NULL AND current_setting('synchronous_standby_names') <> '')";

/// `setting` is `synchronous_standby_names`, and `standbys` is what [`STANDBYS`] gave.
pub(super) fn judge(setting: &str, standbys: &str) -> (Severity, String) {
    let named = |roles: &[&str]| -> Vec<&str> {
        let standbys = standbys.lines().filter_map(|line| line.split_once(' '));
        standbys.filter(|(role, _)| roles.contains(role)).map(|(_, name)| name).collect()
    };
    let (synchronous, hidden) = (named(&["sync", "quorum"]), named(&["hidden"]));
    let (others, needed) = (named(&["async", "potential"]), needed(setting));
    let (synchronous_names, other_names) = (synchronous.join(", "), others.join(", "));
    if needed == 0 && standbys.is_empty() {
        let loss = "no standby is connected, so if this server's disk is lost, so is every change \
                    since the last backup; copies that a provider makes of the disk do not show here";
        (Severity::Ok, loss.into())
    } else if needed == 0 {
        let names = [others, hidden].concat().join(", ");
        let loss = format!(
            "every standby is asynchronous ({names}), so a failover can lose acknowledged changes, \
             and values then repeat unless a running process notices and suspends the store; set \
             synchronous_standby_names"
        );
        (Warn, loss)
    } else if synchronous.len() + hidden.len() < needed {
        let problem = format!(
            "commits hang, because synchronous_standby_names is '{setting}' and too few of those \
             standbys are streaming; start them, or change the setting"
        );
        (Fail, problem)
    } else if !hidden.is_empty() {
        let doubt = format!(
            "synchronous_standby_names is '{setting}', but this role cannot see which of the \
             connected standbys ({}) are synchronous; grant it pg_monitor to find out what a \
             failover can lose",
            hidden.join(", ")
        );
        (Warn, doubt)
    } else if synchronous.len() > needed {
        let never = match others.is_empty() {
            true => String::new(),
            false => format!(", and never {other_names}"),
        };
        let advice = format!(
            "each commit waits for {needed} of {synchronous_names}, so a failover loses nothing \
             only if it promotes the one of them that has received the most{never}"
        );
        (Warn, advice)
    } else if !others.is_empty() {
        let advice = format!(
            "each commit waits for {synchronous_names} but not for {other_names}, so promote only \
             {synchronous_names}; a failover to another can lose acknowledged changes"
        );
        (Warn, advice)
    } else {
        let safe = format!(
            "each commit waits for {synchronous_names}, so a failover loses nothing that was \
             acknowledged"
        );
        (Severity::Ok, safe)
    }
}

/// How many standbys a commit waits for. The forms are `a, b` and `[FIRST | ANY] 2 (a, b)`.
fn needed(setting: &str) -> usize {
    let count = setting.split_once('(').and_then(|(method, _)| {
        method.trim().trim_start_matches(char::is_alphabetic).trim().parse().ok()
    });
    count.unwrap_or(usize::from(!setting.trim().is_empty()))
}
