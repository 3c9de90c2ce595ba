fn main() -> std::process::ExitCode {
    clawherd::cli::run()
}
