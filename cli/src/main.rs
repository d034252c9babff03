#[global_allocator]
static ALLOCATOR: vkguest_cli::CountingAllocator = vkguest_cli::CountingAllocator;

fn main() -> std::process::ExitCode {
    // SAFETY: no thread has been started.
    unsafe { vkguest_cli::main() }
}
