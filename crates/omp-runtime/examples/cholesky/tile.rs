//! The sequential kernels.

pub const SIDE: usize = 32;

/// A square block of a matrix, by columns.
#[derive(Clone)]
#[repr(align(64))]
pub struct Tile(pub [[f64; SIDE]; SIDE]);

impl Tile {
    /// Replaces the tile by its Cholesky factor.
    pub fn factor(&mut self) {
        for j in 0..SIDE {
            let mut column = self.0[j];
            self.0[..j].iter().for_each(|done| subtract_multiple(&mut column, done, done[j]));
            let root = column[j].sqrt();
            self.0[j] = std::array::from_fn(|i| if i < j { 0.0 } else { column[i] / root });
        }
    }

    /// Replaces the tile by the `X` for which `X pivotᵀ` is the tile. `pivot` is lower triangular.
    pub fn solve(&mut self, pivot: &Tile) {
        for j in 0..SIDE {
            let mut column = self.0[j];
            (0..j).for_each(|k| subtract_multiple(&mut column, &self.0[k], pivot.0[k][j]));
            self.0[j] = column.map(|entry| entry / pivot.0[j][j]);
        }
    }

    /// Subtracts `left rightᵀ`.
    pub fn subtract_product(&mut self, left: &Tile, right: &Tile) {
        for (j, column) in self.0.iter_mut().enumerate() {
            (0..SIDE).for_each(|k| subtract_multiple(column, &left.0[k], right.0[k][j]));
        }
    }
}

fn subtract_multiple(column: &mut [f64; SIDE], other: &[f64; SIDE], multiple: f64) {
    column.iter_mut().zip(other).for_each(|(entry, other)| *entry -= other * multiple);
}
