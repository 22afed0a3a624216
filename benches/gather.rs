//! `cargo bench --bench gather`

fn main() -> std::process::ExitCode {
    hiplab::bench(Some("gather"))
}
