//! Sorts a million numbers with `join`.

fn sort(keys: &mut [u64]) {
    if keys.len() < 1000 {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    omp_runtime::join(|| sort(low), || sort(high));
}

fn main() {
    let mut keys: Vec<_> = (0..1_000_000u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    sort(&mut keys);
    println!("sorted: {}", keys.is_sorted());
}
