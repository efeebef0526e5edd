//! Each `sslmode`, beside libpq.

use std::{fs, process::Command};

use tallymark::ErrorKind::InvalidInput;
use tallymark_postgres_rig::Server;
use tempfile::TempDir;

use crate::connecting::{assert_refused, connects_with, libpq_connects, next};

/// `own` is made as PostgreSQL's manual says. `old` and `client` have no extensions, which before
/// OpenSSL 3.2 makes them X.509 version 1.
const CERTIFICATES: &str = "set -e; umask 077
    key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
    new() { name=$1; shift; openssl req -x509 $key -days 2 -keyout $name.key -out $name.pem \"$@\"; }
    bare() { openssl req -new $key -subj /CN=$2 -keyout $1.key |
        openssl x509 -req -days $3 -CA ca.pem -CAkey ca.key -CAcreateserial -out $1.pem; }
    new ca -subj /CN=ca; new other -subj /CN=other; new own -subj /CN=db.test
    new node -subj /CN=ignored.test -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=DNS:db.test -addext basicConstraints=critical,CA:FALSE
    bare old db.test 2; bare client postgres 2
    printf '[ca]\ndefault_ca=c\n[c]\ndatabase=index\ncrlnumber=number\ndefault_md=sha256\n' > ca.conf
    touch index; echo 01 > number; ca='openssl ca -config ca.conf -cert ca.pem -keyfile ca.key'
    $ca -gencrl -crldays 2 -out none.crl; $ca -revoke node.pem; $ca -gencrl -crldays 2 -out node.crl";

struct Scene {
    server: Server,
    folder: TempDir,
}

impl Scene {
    /// `rule` is the line of `pg_hba.conf` for TCP.
    fn new(certificate: &str, rule: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made =
            Command::new("sh").args(["-c", CERTIFICATES]).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        let server = Server::prepare("ssl = on\nssl_ca_file = 'ca.pem'");
        let read = |name: &str| fs::read(folder.path().join(name)).unwrap();
        server.write("server.crt", read(&format!("{certificate}.pem")));
        server.write("server.key", read(&format!("{certificate}.key")));
        server.write("ca.pem", read("ca.pem"));
        server.write("pg_hba.conf", format!("local all all trust\n{rule}"));
        Self { server: server.started(), folder }
    }

    /// `~` is the folder of the certificates. The host's name is never looked up.
    fn url(&self, query: &str) -> String {
        let query = query.replace('~', self.folder.path().to_str().unwrap());
        format!("postgres://postgres@db.test:{}?hostaddr=127.0.0.1&{query}", self.server.port)
    }

    /// Each case is a query, and the words of its error if it has one.
    #[track_caller]
    fn check(&self, cases: &[(&str, Option<&str>)]) {
        for (query, error) in cases {
            let url = self.url(query);
            match error {
                Some(words) => assert_refused(&url, InvalidInput, words),
                None => _ = next(&url).unwrap_or_else(|error| panic!("{query}: {error}")),
            }
            let home = [("HOME", self.folder.path().to_str().unwrap())];
            assert_eq!(libpq_connects(&url, &home), error.is_none(), "libpq: {query}");
        }
    }
}

#[test]
fn each_mode_checks_what_libpq_checks() {
    let scene = Scene::new("node", "hostssl all all 127.0.0.1/32 trust");
    scene.check(&[
        ("sslmode=disable", Some("no encryption")),
        ("sslmode=allow", None),
        ("sslmode=prefer", None),
        ("sslmode=require", None),
        ("sslmode=require&ssl_max_protocol_version=TLSv1.2", None),
        ("sslmode=require&sslrootcert=~/other.pem", Some("UnknownIssuer")),
        ("sslmode=verify-ca", Some("sslrootcert")),
        ("sslmode=verify-ca&sslrootcert=~/other.pem&host=wrong.test", Some("UnknownIssuer")),
        ("sslmode=verify-ca&sslrootcert=~/ca.pem&host=wrong.test", None),
        ("sslmode=verify-ca&sslrootcert=~/ca.pem&sslcrl=~/none.crl", None),
        (
            "sslmode=verify-ca&sslrootcert=~/ca.pem&sslcrl=~/node.crl&host=wrong.test",
            Some("Revoked"),
        ),
        ("sslmode=verify-full&sslrootcert=~/ca.pem", None),
        ("sslmode=verify-full&sslrootcert=~/ca.pem&host=ignored.test", Some("not valid for name")),
        ("sslmode=verify-full&sslrootcert=~/ca.pem&host=127.0.0.1", Some("NotValidForName")),
        ("sslmode=verify-full&sslrootcert=~/ca.key", Some("sslrootcert")),
    ]);
    // libpq would go on without checking anything.
    assert_refused(&scene.url("sslrootcert=~/mistyped.pem"), InvalidInput, "sslrootcert");
}

#[test]
fn roots_come_from_the_system_or_the_home_folder() {
    let scene = Scene::new("node", "hostssl all all 127.0.0.1/32 trust");
    let home = scene.folder.path().to_str().unwrap();
    fs::create_dir(format!("{home}/.postgresql")).unwrap();
    for (name, is_trusted) in [("ca", true), ("other", false)] {
        let roots = format!("{home}/{name}.pem");
        let system = [("SSL_CERT_FILE", &*roots)];
        assert_eq!(connects_with(&scene.url("sslrootcert=system"), &system), is_trusted);
        assert!(!connects_with(&scene.url("sslrootcert=system&host=wrong.test"), &system));
        fs::copy(roots, format!("{home}/.postgresql/root.crt")).unwrap();
        assert_eq!(connects_with(&scene.url("sslmode=require"), &[("HOME", home)]), is_trusted);
    }
}

#[test]
fn only_the_weak_modes_do_without_tls() {
    let scene = Scene::new("node", "hostnossl all all 127.0.0.1/32 trust");
    scene.check(&[
        ("sslmode=allow", None),
        ("sslmode=prefer", None),
        ("sslmode=prefer&sslrootcert=~/other.pem", None),
        ("sslmode=require", Some("pg_hba.conf")),
    ]);
    scene.server.set("ssl", "off");
    scene.check(&[("sslmode=prefer", None), ("sslmode=require", Some("does not support TLS"))]);
}

#[test]
fn a_certificate_may_be_its_own_root_and_have_only_a_common_name() {
    Scene::new("own", "hostssl all all 127.0.0.1/32 trust").check(&[
        ("sslmode=require", None),
        ("sslmode=verify-full&sslrootcert=~/own.pem", None),
        ("sslmode=verify-full&sslrootcert=~/own.pem&host=wrong.test", Some("NotValidForName")),
        ("sslmode=verify-ca&sslrootcert=~/ca.pem", Some("certificate")),
    ]);
}

#[test]
fn a_client_logs_in_with_its_certificate() {
    Scene::new("old", "hostssl all all 127.0.0.1/32 cert").check(&[
        ("sslmode=require&sslcert=~/client.pem&sslkey=~/client.key", None),
        ("sslmode=require", Some("certificate")),
        ("sslmode=require&sslcert=~/client.pem", Some("needs sslkey")),
        ("sslmode=require&sslcert=~/other.pem&sslkey=~/other.key", Some("UnknownCA")),
    ]);
}

#[test]
fn a_password_can_be_bound_to_the_channel() {
    let scene = Scene::new("node", "host all all 127.0.0.1/32 scram-sha-256");
    scene.server.run("ALTER ROLE postgres PASSWORD 's3cret'");
    scene.check(&[
        ("password=s3cret&channel_binding=require", None),
        ("password=s3cret&channel_binding=disable", None),
        ("password=s3cret&channel_binding=require&sslmode=disable", Some("channel binding")),
    ]);
}
