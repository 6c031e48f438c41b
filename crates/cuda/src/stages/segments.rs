//! Runs a segment program: one launch for each size class that the rows fall in.

use std::sync::Arc;

use segfuse_ir::{Output, Result, Sink, Stage};
use segfuse_kernels::tuning::GRID_LEAST_SHARE;
use segfuse_kernels::{Field, ListGroup, SizeClass, Utility, list_groups};

use super::Bindings;
use super::extents::{ClassRows, Extents};
use super::gather::ListPlaces;
use crate::driver::{Blocks, Buffer};
use crate::modules::{Loaded, Request};
use crate::run::address;
use crate::table::{Column, Offsets, Values};
use crate::{DeviceTable, Run};

/// Where a kernel writes one output.
enum Target {
    Carried(usize),
    Flat(Values),
    List { group: usize, items: Values, valid: Option<Buffer> },
}

/// Where a kernel writes the lists of one [`ListGroup`].
enum ListRoom {
    /// At their final places, which are those of an input column.
    Exact(Arc<Offsets>),
    /// Each in room for its bound. The kernel stores their lengths, and they are packed afterwards.
    Spaced { places: ListPlaces, capacity: usize, lengths: Buffer },
}

impl ListRoom {
    fn capacity(&self) -> usize {
        match self {
            Self::Exact(offsets) => offsets.statistics.elements as usize,
            Self::Spaced { capacity, .. } => *capacity,
        }
    }
}

impl Run<'_> {
    /// Runs a stage that keeps every row, in a `Rows` or `Total` sink.
    pub(super) fn segments(&mut self, stage: &Stage, bindings: &Bindings, input: &DeviceTable) -> Result<DeviceTable> {
        let extents = self.extents(stage, bindings, input)?;
        let groups = list_groups(stage);
        let rooms =
            groups.iter().map(|group| self.list_room(stage, group, &extents, input)).collect::<Result<Vec<_>>>()?;
        let (rows, outputs) = match &stage.sink {
            Sink::Rows(columns) => (input.rows, columns.clone()),
            Sink::Total(columns) => (1, columns.iter().copied().map(Output::Flat).collect()),
            _ => (0, Vec::new()),
        };
        let targets = outputs.iter().map(|output| self.target(stage, *output, rows, &groups, &rooms));
        let targets = targets.collect::<Result<Vec<_>>>()?;

        self.launch_classes(stage, &extents, input.rows, |words, loaded| {
            bindings.append(words, &loaded.module, input, |words, output, field| {
                targets[output].append(words, field, &rooms)
            });
        })?;

        let offsets = rooms.iter().map(|room| match room {
            ListRoom::Exact(offsets) => Ok(offsets.clone()),
            ListRoom::Spaced { lengths, .. } => self.offsets_of_lengths(lengths, rows),
        });
        let offsets = offsets.collect::<Result<Vec<_>>>()?;
        let columns = targets.into_iter().map(|target| match target {
            Target::Carried(column) => Ok(input.columns[column].clone()),
            Target::Flat(values) => Ok(Column::flat(values)),
            Target::List { group, items, valid } => {
                let items = match &rooms[group] {
                    ListRoom::Spaced { places, .. } if rows > 1 => {
                        self.gather_items(&items, places, None, &offsets[group])?
                    }
                    _ => items,
                };
                Ok(Column::list(offsets[group].clone(), valid, items))
            }
        });
        Ok(DeviceTable { rows, columns: columns.collect::<Result<_>>()? })
    }

    fn list_room(
        &mut self,
        stage: &Stage,
        group: &ListGroup,
        extents: &Extents,
        input: &DeviceTable,
    ) -> Result<ListRoom> {
        if let Some(offsets) = group.shaped_like.and_then(|column| input.columns[column].offsets()) {
            return Ok(ListRoom::Exact(offsets.clone()));
        }
        let (places, capacity) = match stage.program.constant(stage.program[group.over.domain].bound) {
            Some(bound) => {
                (ListPlaces { offsets: None, stride: bound.to_i128() as u64 }, input.rows * bound.to_i128() as usize)
            }
            None => (extents.places(), extents.total()),
        };
        Ok(ListRoom::Spaced { places, capacity, lengths: self.allocate(input.rows, 8)? })
    }

    fn target(
        &mut self,
        stage: &Stage,
        output: Output,
        rows: usize,
        groups: &[ListGroup],
        rooms: &[ListRoom],
    ) -> Result<Target> {
        let program = &stage.program;
        Ok(match output {
            Output::Carried(column) => Target::Carried(column),
            Output::Flat(column) => {
                Target::Flat(self.allocate_values(program[column.value].ty, rows, !program.is_true(column.valid))?)
            }
            Output::List { over, item, valid } => {
                let group = groups.iter().take_while(|group| group.over != over).count();
                let items = self.allocate_values(
                    program[item.value].ty,
                    rooms[group].capacity(),
                    !program.is_true(item.valid),
                )?;
                Target::List {
                    group,
                    items,
                    valid: (!program.is_true(valid)).then(|| self.allocate(rows, 1)).transpose()?,
                }
            }
        })
    }

    /// Launches each class's kernel on a CUDA `Launch` and the words that `arguments` appends.
    fn launch_classes(
        &mut self,
        stage: &Stage,
        extents: &Extents,
        rows: usize,
        arguments: impl Fn(&mut Vec<u64>, &Loaded),
    ) -> Result<()> {
        let classes = extents.classes();
        let binning = (classes.len() > 1).then_some(Request::Utility(Utility::BinRows));
        let requests: Vec<_> = classes.iter().map(|(class, _)| Request::Stage(stage, *class)).chain(binning).collect();
        let modules = self.modules(&requests)?;
        let classes = self.bin_rows(extents, &classes)?;
        let blocks: Vec<_> =
            classes.iter().zip(&modules).map(|(rows, loaded)| blocks_for(rows, loaded, extents)).collect();

        let status = self.status_for(&stage.program.faults)?;
        let all_blocks = blocks.iter().sum();
        let totals = match stage.sink {
            Sink::Total(_) => Some([self.allocate(all_blocks, modules[0].module.record_bytes)?, self.zeroed(1, 8)?]),
            _ => None,
        };
        let [partials, finished] = addresses(&totals);
        let mut first_partial = 0;
        for ((ClassRows { class, count, listed }, loaded), blocks) in classes.iter().zip(&modules).zip(blocks) {
            if stage.program.domains().len() > 0 {
                self.context.note_strategy(class.name());
            }
            let is_grid = *class == SizeClass::GRID;
            // The grid class rounds each row's arrays up to 16 elements.
            let arena_units = if is_grid { extents.total_in_grid_class() + 16 * count } else { blocks };
            let arena = (loaded.module.arena_bytes > 0)
                .then(|| self.allocate(arena_units, loaded.module.arena_bytes))
                .transpose()?;
            let grid = is_grid.then(|| self.grid_memory(blocks)).transpose()?;
            let queue = is_grid.then(|| Ok([self.zeroed(1, 8)?, self.zeroed(1, 8)?])).transpose()?;

            let mut words = Vec::from(status);
            words.push(rows as u64);
            words.extend(addresses(listed));
            words.extend(extents.places().words().into_iter().chain([address(arena.as_ref())]));
            words.extend([partials, first_partial, all_blocks as u64, finished]);
            words.extend(addresses(&grid).into_iter().chain(addresses(&queue)));
            arguments(&mut words, loaded);
            self.launch(
                &loaded.kernels[0],
                if is_grid { Blocks::Cooperating(blocks) } else { Blocks::Independent(blocks) },
                &words,
            )?;
            first_partial += blocks as u64;
        }
        Ok(())
    }
}

/// As many blocks as there is work for, up to those that run at once: each then loops over its share.
fn blocks_for(rows: &ClassRows, loaded: &Loaded, extents: &Extents) -> usize {
    let shares = if rows.class == SizeClass::GRID { extents.total_in_grid_class() / GRID_LEAST_SHARE } else { 0 };
    rows.count.div_ceil(loaded.module.rows_per_block).max(shares).clamp(1, loaded.kernels[0].resident_blocks)
}

fn addresses(buffers: &Option<[Buffer; 2]>) -> [u64; 2] {
    buffers.as_ref().map_or([0; 2], |buffers| buffers.each_ref().map(Buffer::address))
}

impl Target {
    fn append(&self, words: &mut Vec<u64>, field: Field, rooms: &[ListRoom]) {
        match (self, field) {
            (Self::List { group, .. }, Field::Places | Field::Lengths) => match &rooms[*group] {
                ListRoom::Exact(offsets) => words.extend([offsets.buffer.address(), 0]),
                ListRoom::Spaced { places, .. } if field == Field::Places => words.extend(places.words()),
                ListRoom::Spaced { lengths, .. } => words.push(lengths.address()),
            },
            (Self::List { valid, .. }, Field::Valid) => words.push(address(valid.as_ref())),
            (Self::Flat(values) | Self::List { items: values, .. }, _) => words.push(values.address(field)),
            (Self::Carried(_), _) => {}
        }
    }
}
