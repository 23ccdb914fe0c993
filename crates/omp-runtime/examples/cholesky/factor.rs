//! The tiled Cholesky factorization.

use super::tile::{SIDE, Tile};

/// The tiles of a symmetric matrix up to its diagonal, by rows.
pub type Matrix = Vec<Vec<Tile>>;

/// Replaces a positive definite matrix by the lower triangular `L` for which `L Lᵀ` is that matrix.
///
/// The loops are those of the sequential algorithm. No step waits for the whole of the one before it.
pub fn factor(matrix: &mut Matrix) {
    omp_runtime::dataflow(|graph| {
        let tiles: Vec<Vec<_>> =
            matrix.iter_mut().map(|row| row.iter_mut().map(|tile| graph.data(tile)).collect()).collect();
        for step in 0..tiles.len() {
            let pivot = tiles[step][step];
            graph.spawn(pivot.write(), |pivot| pivot.factor());
            for row in &tiles[step + 1..] {
                graph.spawn((row[step].write(), pivot.read()), |(tile, pivot)| tile.solve(pivot));
            }
            for row in &tiles[step + 1..] {
                for column in step + 1..row.len() {
                    let access = (row[column].write(), row[step].read(), tiles[column][step].read());
                    graph.spawn(access, |(tile, left, right)| tile.subtract_product(left, right));
                }
            }
        }
    });
}

/// A positive definite matrix with `tiles` tiles on a side.
pub fn sample_matrix(tiles: usize) -> Matrix {
    let entry = |i: usize, j: usize| if i == j { (tiles * SIDE) as f64 } else { 1.0 / i.abs_diff(j) as f64 };
    let tile = |row: usize, column: usize| {
        Tile(std::array::from_fn(|j| std::array::from_fn(|i| entry(row * SIDE + i, column * SIDE + j))))
    };
    (0..tiles).map(|row| (0..=row).map(|column| tile(row, column)).collect()).collect()
}
