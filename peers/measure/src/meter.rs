//! CPU time and heap, from the C library.

/// Runs `work`, and adds the microseconds of CPU time that it took to `total`.
pub fn timed<T>(total: &mut f64, work: impl FnOnce() -> T) -> T {
    let start = cpu_microseconds();
    let result = work();
    *total += cpu_microseconds() - start;
    result
}

fn cpu_microseconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live timespec, which is all that the call writes.
    let status = unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &raw mut time) };
    assert_eq!(status, 0, "this system has no CPU clock for threads");
    time.tv_sec as f64 * 1e6 + time.tv_nsec as f64 / 1e3
}

/// The bytes that glibc's allocator has handed out, so those of C libraries too.
pub fn heap_in_use() -> f64 {
    // SAFETY: the call takes nothing, and returns a plain struct.
    let info = unsafe { libc::mallinfo2() };
    (info.uordblks + info.hblkhd) as f64
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
