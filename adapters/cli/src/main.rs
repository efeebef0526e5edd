//! The `tallymark` program.

fn main() -> std::process::ExitCode {
    tallymark_cli::main()
}
