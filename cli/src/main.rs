fn main() -> std::process::ExitCode {
    // SAFETY: no thread has been started.
    unsafe { vkguest_cli::main() }
}
