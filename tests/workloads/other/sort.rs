// Sorts and hashes in a thread, for about a second.
use std::collections::HashMap;

fn work() -> usize {
    let mut words: Vec<String> = (0..100_000u64)
        .map(|i| (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40).to_string())
        .collect();
    words.sort();
    words.into_iter().zip(0..).collect::<HashMap<String, u32>>().len()
}

fn main() {
    let thread = std::thread::spawn(|| (0..20).map(|_| work()).sum::<usize>());
    std::process::exit(i32::from(thread.join().unwrap() == 0));
}
