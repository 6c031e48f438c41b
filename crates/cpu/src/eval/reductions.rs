//! Reduces and scans the elements of each segment.

use segfuse_ir::{DomainId, Reduction, Result};

use super::Run;
use super::arrays::Array;
use crate::data::{Buffer, Source, Vector, split_by_lengths};
use crate::reduce::{States, reduction_items, states_of};

impl<'a> Run<'a> {
    pub(super) fn reduce(&self, domain: DomainId, reduction: Reduction) -> Result<Vector<'a>> {
        let partials = self.reduce_tiles(domain, reduction)?;
        if let [only] = &partials[..] {
            return Ok(only.results());
        }
        let mut states = self.empty_states(reduction, self.len())?;
        for (extent, partial) in self.tiling(domain)?.extents.iter().zip(partials) {
            states.merge(&*partial, &mut extent.segments.clone());
        }
        Ok(states.results())
    }

    pub(super) fn scan(&self, domain: DomainId, reduction: Reduction) -> Result<Array<'a>> {
        let (program, tiling) = (self.job.program, self.tiling(domain)?);
        let ty = reduction.reducer.result(program[reduction.value].ty);
        let mut buffer = Buffer::new(tiling.len() * ty.bytes(), self.job.context)?;
        let sizes = tiling.extents.iter().map(|extent| extent.elements.len() * ty.bytes());
        let inputs = self.carries(domain, reduction)?.into_iter().zip(split_by_lengths(buffer.values_mut(), sizes));
        self.zip_tiles(domain, inputs.collect(), |tile, (carry, out)| {
            let items = reduction_items(program, reduction, |value| tile.get(value))?;
            carry.scan(&tile.offsets, &items).write(out);
            Ok(())
        })?;
        Ok(Array { offsets: tiling.offsets.clone(), values: Source::Plain(Vector::owned(ty, buffer)) })
    }

    /// For each tile, the state of the elements that earlier tiles hold of its segment.
    fn carries(&self, domain: DomainId, reduction: Reduction) -> Result<Vec<Box<dyn States>>> {
        let extents = &self.tiling(domain)?.extents;
        let any_split = extents.iter().any(|extent| extent.skipped > 0);
        let partials = if any_split { self.reduce_tiles(domain, reduction)? } else { Vec::new() };
        let mut carries: Vec<Box<dyn States>> = Vec::new();
        for (index, extent) in extents.iter().enumerate() {
            let mut carry = self.empty_states(reduction, 1)?;
            if extent.skipped > 0 {
                carry.merge(&*carries[index - 1], &mut (0..1));
                carry.merge(&*partials[index - 1], &mut (0..1));
            }
            carries.push(carry);
        }
        Ok(carries)
    }

    /// For each tile, the states of its segments.
    fn reduce_tiles(&self, domain: DomainId, reduction: Reduction) -> Result<Vec<Box<dyn States>>> {
        self.map_tiles(domain, |tile| {
            let items = reduction_items(self.job.program, reduction, |value| tile.get(value))?;
            let mut states = self.empty_states(reduction, tile.extent.segments.len())?;
            states.add_segments(&tile.offsets, &items);
            Ok(states)
        })
    }

    fn empty_states(&self, reduction: Reduction, len: usize) -> Result<Box<dyn States>> {
        let mut states = states_of(reduction.reducer, self.job.program[reduction.value].ty);
        states.grow(len, self.job.context).map(|()| states)
    }
}
