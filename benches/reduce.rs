//! `cargo bench --bench reduce`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("reduce"))
}
