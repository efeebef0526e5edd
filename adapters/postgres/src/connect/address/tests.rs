//! None of these connects.

use super::*;

fn parse(url: &str, variables: &[(&str, &str)]) -> Result<Address, Error> {
    let variable = |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.into());
    Address::new(&Parameters::read(url, variable)?)
}

fn place(url: &str, variables: &[(&str, &str)]) -> String {
    parse(url, variables).unwrap().location().replace("PostgreSQL at ", "")
}

#[test]
fn hosts_ports_and_databases_are_read_as_libpq_reads_them() {
    for (url, expected) in [
        ("postgres://u@db", "db:5432/u"),
        (" postgresql://u@db:1/shop\n", "db:1/shop"),
        ("postgres://a:1,b,[::1]:3,[fe80::1%25lo]/d", "a:1,b:5432,[::1]:3,[fe80::1%lo]:5432/d"),
        ("postgres://%2Frun%2Fpg:7/d%20%C3%A9", "/run/pg:7/d é"),
        ("postgres:///d?host=/run/pg,b&port=7", "/run/pg:7,b:7/d"),
        ("postgres://a:1/d?host=b&port=2&dbname=e&", "b:2/e"),
        ("postgres:///d?hostaddr=192.0.2.1,::1", "192.0.2.1:5432,[::1]:5432/d"),
        ("postgres://db?user=me@server", "db:5432/me@server"),
    ] {
        assert_eq!(place(url, &[]), expected, "{url}");
    }
}

#[test]
fn an_empty_url_names_the_local_socket_and_the_database_of_this_user() {
    let user = whoami::username().unwrap();
    let expected = ["/var/run/postgresql", "/tmp"].map(|folder| format!("{folder}:5432/{user}"));
    assert!(expected.contains(&place("postgres://", &[])));
    assert!(place("postgres://:7/d", &[]).ends_with(":7/d"));
    assert_eq!(parse("postgres://", &[]).unwrap().hosts[0].name_in_password_file(), "localhost");
}

#[test]
fn variables_fill_in_only_what_the_url_leaves_out() {
    let variables = [("PGHOST", "h"), ("PGPORT", "7"), ("PGDATABASE", "d"), ("PGPASSWORD", "p")];
    assert_eq!(place("postgres://", &variables), "h:7/d");
    assert_eq!(place("postgres://db/shop", &variables), "db:7/shop");
    for (url, password) in [("postgres://u@db", "p"), ("postgres://u:a@'\\%20#@db", "a@'\\ #")] {
        let address = parse(url, &variables).unwrap();
        assert_eq!(address.config.get_password(), Some(password.as_bytes()));
    }
    let error = parse("postgres://", &[("PGSERVICE", "shop")]).unwrap_err();
    assert!(error.to_string().contains("unset PGSERVICE"), "{error}");
}

#[test]
fn the_options_of_the_store_have_defaults() {
    let options = |url| {
        let it = parse(url, &[]).unwrap();
        (
            it.schema,
            it.creates,
            it.timeout.as_millis(),
            it.lock_timeout.as_millis(),
            it.max_connections,
        )
    };
    assert_eq!(options("postgres://db"), (None, true, 5000, 5000, 8));
    assert_eq!(
        options(
            "postgres://db?schema=a+%22b&create=false&timeout=1s&lock_timeout=200ms&max_connections=2"
        ),
        (Some("a+\"b".into()), false, 1000, 200, 2)
    );
}

#[test]
fn an_unusable_parameter_is_named() {
    for (query, expected) in [
        ("shema=a", "shema is unknown"),
        ("service=a", "service is unknown or not supported"),
        ("schema", "like ?a=1&b=2"),
        ("schema=a?create=false", "like ?a=1&b=2"),
        ("schema=%zz", "%25"),
        ("schema=%00", "zero"),
        ("create=no", "create must be"),
        ("timeout=1ms", "timeout must be"),
        ("lock_timeout=", "lock_timeout must be"),
        ("max_connections=1", "max_connections must be"),
        ("port=0", "a port is"),
        ("port=1,2", "one port"),
        ("hostaddr=::1,::2", "one hostaddr"),
        ("connect_timeout=soon", "connect_timeout"),
        ("keepalives_count=x", "keepalives_count"),
        ("channel_binding=x", "channel_binding"),
        ("sslmode=on", "verify-full"),
        ("sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("sslnegotiation=direct", "needs sslmode=require"),
        ("gssencmode=require", "gssencmode"),
        ("target_session_attrs=standby", "read-write"),
    ] {
        let error = parse(&format!("postgres://db?{query}"), &[]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(expected), "{query}: {error}");
    }
}

#[test]
fn no_piece_of_a_password_shows_whatever_is_left_unescaped() {
    let marks = ["", "@", "/", "?", "#", ":", "&", "=", "%", ",", "[", "]", " ", "'", "\\"];
    for (one, other) in marks.into_iter().flat_map(|one| marks.map(|other| (one, other))) {
        for first in ["s3cret", "31337"] {
            let password = format!("{first}{one}s3cret{other}s3cret");
            for url in [
                format!("postgres://u:{password}@db/shop"),
                format!("postgres://u:{password}@db?sslmode=x"),
                format!("postgres://db/shop?password={password}"),
                format!("postgres://db?password={password}&user=u"),
                format!("postgres://db/shop&password={password}"),
                format!("postgres://db?user=u?password={password}"),
                format!("postgres:u:{password}@db"),
                format!("host=db password={password}"),
            ] {
                let shown = format!("{:?}", parse(&url, &[]));
                assert!(!shown.contains("s3cret") && !shown.contains("31337"), "{url}: {shown}");
            }
        }
    }
}
