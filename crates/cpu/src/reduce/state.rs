//! The state of each reducer.

use std::marker::PhantomData;

use bytemuck::Pod;

use crate::data::Native;
use crate::simd;

/// A partial result.
pub trait State: Copy + Send + Sync + 'static {
    type Item: Pod + Sync;
    type Result: Pod;
    const EMPTY: Self;

    fn of(item: Self::Item) -> Self;
    fn merge(self, other: Self) -> Self;
    fn result(self) -> Self::Result;

    /// The state of at most a run's worth of items.
    #[inline(always)]
    fn of_all(items: &[Self::Item]) -> Self {
        let mut state = Self::EMPTY;
        for item in items {
            state = state.merge(Self::of(*item));
        }
        state
    }
}

/// Defines a state by the items it takes, its empty value, and its three steps.
macro_rules! state {
    ($item:ty => $result:ty, $empty:expr, |$x:ident| $of:expr, |$a:ident, $b:ident| $merge:expr, |$s:ident| $finish:expr) => {
        type Item = $item;
        type Result = $result;
        const EMPTY: Self = $empty;

        #[inline(always)]
        fn of($x: $item) -> Self {
            $of
        }

        #[inline(always)]
        fn merge(self, $b: Self) -> Self {
            let $a = self;
            $merge
        }

        #[inline(always)]
        fn result(self) -> $result {
            let $s = self;
            $finish
        }
    };
}

#[derive(Clone, Copy)]
pub struct Count(i64);

impl State for Count {
    state!(u8 => i64, Self(0), |x| Self(x.into()), |a, b| Self(a.0 + b.0), |s| s.0);

    #[inline(always)]
    fn of_all(items: &[u8]) -> Self {
        Self(simd::count(items) as i64)
    }
}

#[derive(Clone, Copy)]
pub struct IntegerSum<T>(i128, PhantomData<T>);

impl<T: Native> State for IntegerSum<T> {
    state!(T => i128, Self(0, PhantomData), |x| Self(x.cast(), PhantomData), |a, b| Self(a.0.wrapping_add(b.0), a.1), |s| s.0);

    /// Sums the low 32 bits and the rest apart: both fit 64-bit lanes, unless the items are wider than that.
    #[inline(always)]
    fn of_all(items: &[T]) -> Self {
        let (mut low, mut high, mut wide) = (0_u64, 0_i64, 0_i128);
        for item in items {
            let item: i128 = item.cast();
            if size_of::<T>() > 8 {
                wide = wide.wrapping_add(item);
            } else {
                low += u64::from(item as u32);
                high += (item >> 32) as i64;
            }
        }
        Self(wide + (i128::from(high) << 32) + i128::from(low), PhantomData)
    }
}

#[derive(Clone, Copy)]
pub struct FloatSum<T>(f64, PhantomData<T>);

impl<T: Native> State for FloatSum<T> {
    state!(T => f64, Self(0.0, PhantomData), |x| Self(x.cast(), PhantomData), |a, b| Self(a.0 + b.0, a.1), |s| s.0);

    #[inline(always)]
    fn of_all(items: &[T]) -> Self {
        Self(sum(items, T::cast), PhantomData)
    }
}

/// Adds in a fixed number of lanes, so that the loop vectorises and every machine gets the same bits.
#[inline(always)]
fn sum<T: Copy>(items: &[T], term: impl Fn(T) -> f64) -> f64 {
    const LANES: usize = 16;
    let (blocks, rest) = items.as_chunks::<LANES>();
    let mut lanes = [0.0; LANES];
    for block in blocks {
        for lane in 0..LANES {
            lanes[lane] += term(block[lane]);
        }
    }
    let quarter: [f64; 4] = std::array::from_fn(|i| (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12]));
    let mut total = (quarter[0] + quarter[2]) + (quarter[1] + quarter[3]);
    for item in rest {
        total += term(*item);
    }
    total
}

#[derive(Clone, Copy)]
pub struct Product(f64);

impl State for Product {
    state!(f64 => f64, Self(1.0), |x| Self(x), |a, b| Self(a.0 * b.0), |s| s.0);
}

/// The least rank key.
#[derive(Clone, Copy)]
pub struct Min<K>(K);

#[derive(Clone, Copy)]
pub struct Max<K>(K);

macro_rules! extremes {
    ($($key:ty),*) => {$(
        impl State for Min<$key> {
            state!($key => $key, Self(<$key>::MAX), |x| Self(x), |a, b| Self(a.0.min(b.0)), |s| s.0);
        }

        impl State for Max<$key> {
            state!($key => $key, Self(<$key>::MIN), |x| Self(x), |a, b| Self(a.0.max(b.0)), |s| s.0);
        }
    )*};
}

extremes!(u32, u64, i128);

/// A weight of one or zero, then x and y, which are zero if the weight is.
pub type Point = [f64; 3];

#[derive(Clone, Copy)]
pub struct CoMoment {
    count: f64,
    mean_x: f64,
    mean_y: f64,
    moment: f64,
}

impl State for CoMoment {
    type Item = Point;
    type Result = f64;
    const EMPTY: Self = Self { count: 0.0, mean_x: 0.0, mean_y: 0.0, moment: 0.0 };

    /// The moment of one point is zero, or NaN if the point is not finite.
    #[inline(always)]
    fn of([count, x, y]: Point) -> Self {
        Self { count, mean_x: x, mean_y: y, moment: 0.0 * x + 0.0 * y + 0.0 }
    }

    /// Chan's update.
    #[inline(always)]
    fn merge(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let count = self.count + other.count;
        let (dx, dy, share) = (other.mean_x - self.mean_x, other.mean_y - self.mean_y, other.count / count);
        let moment = self.moment + other.moment + dx * dy * (self.count * share);
        Self { count, mean_x: self.mean_x + dx * share, mean_y: self.mean_y + dy * share, moment }
    }

    #[inline(always)]
    fn result(self) -> f64 {
        self.moment
    }

    /// Two passes. The means are taken relative to a point, so that equal values give exactly zero.
    #[inline(always)]
    fn of_all(points: &[Point]) -> Self {
        let Some(&[_, x0, y0]) = points.iter().find(|[weight, ..]| *weight != 0.0) else { return Self::EMPTY };
        let count = sum(points, |[weight, ..]| weight);
        let mean_x = x0 + sum(points, |[weight, x, _]| weight * (x - x0)) / count;
        let mean_y = y0 + sum(points, |[weight, _, y]| weight * (y - y0)) / count;
        Self { count, mean_x, mean_y, moment: sum(points, |[weight, x, y]| weight * (x - mean_x) * (y - mean_y)) }
    }
}
