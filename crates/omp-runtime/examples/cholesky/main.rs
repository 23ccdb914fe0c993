//! Factors a matrix in tiles, with tasks that are ordered by the tiles that they read and write.

mod factor;
mod tile;

use tile::SIDE;

fn main() {
    let matrix = factor::sample_matrix(12);
    let mut lower = matrix.clone();
    factor::factor(&mut lower);

    // Taking the factor times its transpose from the matrix should leave nothing.
    let mut worst = 0.0f64;
    for (row, tiles) in matrix.into_iter().enumerate() {
        for (column, mut tile) in tiles.into_iter().enumerate() {
            (0..=column).for_each(|step| tile.subtract_product(&lower[row][step], &lower[column][step]));
            worst = tile.0.as_flattened().iter().fold(worst, |worst, error| worst.max(error.abs()));
        }
    }
    println!("factored {0} x {0} numbers; the largest error is {worst:.1e}", lower.len() * SIDE);
    assert!(worst < 1e-9);
}
