//! Whether this role can use the tables, and whether they agree with each other.

use std::time::Duration;

use tallymark_std::Severity::{self, Fail, Warn};

use super::{Inspector, Verdict};
use crate::{Schema, connect::Failure, schema::names_in};

/// For reading every open hold.
const SCAN_TIMEOUT: Duration = Duration::from_secs(120);

/// The statements that would give this role what it lacks on the tables `$2` and the functions `$3`.
/// The schema may have others, which are not Tallymark's.
const MISSING_GRANTS: &str = "
    SELECT string_agg(format('GRANT %s %s TO %I;', what, $1, current_user), ' ') FROM (VALUES
        ('USAGE ON SCHEMA', NOT has_schema_privilege(to_regnamespace($1), 'USAGE')),
        ('SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA', EXISTS (
            SELECT FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
            WHERE relnamespace = to_regnamespace($1) AND relkind = 'r'
                AND relname = ANY (string_to_array($2, ' '))
                AND NOT has_table_privilege(oid, privilege))),
        ('EXECUTE ON ALL FUNCTIONS IN SCHEMA', EXISTS (
            SELECT FROM pg_proc WHERE pronamespace = to_regnamespace($1)
                AND proname = ANY (string_to_array($3, ' '))
                AND NOT has_function_privilege(oid, 'EXECUTE')))
    ) AS grants (what, is_missing) WHERE is_missing";

const MISSING_GRANTS_TO_CREATE: &str = "
    SELECT CASE
        WHEN space IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
            THEN format('GRANT CREATE ON DATABASE %I TO %I;', current_database(), current_user)
        WHEN NOT (has_schema_privilege(space, 'USAGE') AND has_schema_privilege(space, 'CREATE'))
            THEN format('GRANT USAGE, CREATE ON SCHEMA %s TO %I;', $1, current_user)
    END FROM to_regnamespace($1) space";

/// The first hold that its index disagrees with. It is one statement, so it sees one moment.
const DISAGREEMENT: &str = "
    WITH items AS (
        SELECT item.stock, due_ms, name AS hold, item.units - item.completed AS units
        FROM @schema@.holds, unnest(stocks, units, completed) AS item (stock, units, completed)
        WHERE state = 'open' AND item.units > item.completed
    )
    SELECT format('hold_expiries disagrees with the hold %s on the stock %s',
        to_json(hold), to_json(stock))
    FROM (SELECT * FROM items WHERE due_ms IS NOT NULL) expiring
    FULL JOIN @schema@.hold_expiries listed USING (stock, due_ms, hold)
    WHERE expiring.units IS DISTINCT FROM listed.units
    LIMIT 1";

/// The trigger of `guard.sql` is missing from a table, or does not always fire.
const IS_UNGUARDED: &str = "NOT EXISTS (
    SELECT FROM pg_trigger WHERE tgrelid = pg_class.oid AND tgname = 'guard' AND tgenabled = 'A')";

impl Inspector<'_> {
    pub(super) fn grants(&mut self) -> Verdict {
        let missing = match self.has_tables()? {
            true => {
                let [tables, functions] = ["TABLE", "FUNCTION"].map(names_of);
                self.ask(MISSING_GRANTS, &[&self.schema.fill("@schema@"), &tables, &functions])?
            }
            false if self.address.creates => {
                self.ask(MISSING_GRANTS_TO_CREATE, &[&self.schema.fill("@schema@")])?
            }
            false => String::new(),
        };
        Ok(match missing.is_empty() {
            true => (Severity::Ok, "this role has all that it needs".into()),
            false => (Fail, format!("this role lacks grants; have an owner run: {missing}")),
        })
    }

    pub(super) fn tables(&mut self) -> Verdict {
        let schema = self.schema.name();
        if !self.has_tables()? {
            let (severity, rest) = match self.address.creates {
                true => (Severity::Ok, " yet; the first call creates them"),
                false => (Fail, ", and the URL says create=false; check the URL, or create them"),
            };
            return Ok((
                severity,
                format!("the schema {schema} has no tables of Tallymark's{rest}"),
            ));
        }
        let timeout = self.address.timeout.max(SCAN_TIMEOUT);
        let found = self.ask_within(timeout, &self.schema.fill(DISAGREEMENT), &[])?;
        let unguarded = self.tables_where(IS_UNGUARDED)?;
        Ok(if !found.is_empty() {
            (Fail, format!("{found}; restore a backup"))
        } else if !unguarded.is_empty() {
            let repair = format!("run ALTER TABLE ... ENABLE ALWAYS TRIGGER guard on {unguarded}");
            (Warn, format!("rows can be deleted by mistake, and values then repeat; {repair}"))
        } else {
            (Severity::Ok, format!("the holds in the schema {schema} agree with their index"))
        })
    }

    /// The names of Tallymark's tables whose row of `pg_class` meets a condition, with commas between.
    pub(super) fn tables_where(&mut self, condition: &'static str) -> Result<String, Failure> {
        let statement = format!(
            "SELECT string_agg(relname, ', ' ORDER BY relname) FROM pg_class \
             WHERE relnamespace = to_regnamespace($1) AND relname = ANY (string_to_array($2, ' ')) \
             AND {condition}"
        );
        self.ask(&statement, &[&self.schema.fill("@schema@"), &names_of("TABLE")])
    }

    /// From the catalog, which needs no grant.
    fn has_tables(&mut self) -> Result<bool, Failure> {
        let statement = "SELECT relname::text FROM pg_class \
                         WHERE relnamespace = to_regnamespace($1) AND relname = 'store'";
        Ok(!self.ask(statement, &[&self.schema.fill("@schema@")])?.is_empty())
    }
}

/// Of the tables or the functions that Tallymark creates, with spaces between.
fn names_of(kind: &str) -> String {
    let (sql, start) = (Schema::default().sql(), format!("CREATE {kind} \"tallymark\"."));
    Vec::from_iter(names_in(&sql, &start)).join(" ")
}
