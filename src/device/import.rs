//! Frames that read another library's arrays.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::Arc;

use arrow::datatypes::{Field, Fields, Schema};
use arrow::ffi::FFI_ArrowSchema;
use segfuse_cuda::{Gpu, Layout};
use segfuse_planner::{column_type, result_type};

use super::host::{import_batch, import_schema};
use super::{ArrowDeviceArray, is_native};
use crate::catalog::Contents;
use crate::execute::Kept;
use crate::{Error, Frame, Result, Session};

impl Session {
    /// The rows of a struct array in host memory, or on the first GPU, where queries on them then run under
    /// [`Backend::Auto`](crate::Backend::Auto). Offsets are checked, and values are not copied. The array is released
    /// with the last frame that reads it.
    ///
    /// # Safety
    /// `array` and `schema` must go together, and keep to Arrow's C Device interface. Nothing may write to the buffers
    /// while a query reads them.
    pub unsafe fn read_device(&self, array: ArrowDeviceArray, schema: &FFI_ArrowSchema) -> Result<Frame> {
        if array.array.is_released() {
            return Err(Error::invalid("the data was released or taken already"));
        }
        let schema = import_schema(schema)?;
        let is_pinned_and_ready = array.device_type == ArrowDeviceArray::CUDA_HOST && array.sync_event.is_null();
        // SAFETY: the caller vouches for the array.
        unsafe {
            match (if is_pinned_and_ready { ArrowDeviceArray::CPU } else { array.device_type }, array.device_id) {
                (ArrowDeviceArray::CPU, _) => self.read_batches(import_batch(array.array, &schema)?),
                (ArrowDeviceArray::CUDA | ArrowDeviceArray::CUDA_MANAGED, 0) => self.read_gpu(array, schema.fields()),
                (ArrowDeviceArray::CUDA | ArrowDeviceArray::CUDA_MANAGED, id) => {
                    Err(Error::invalid(format!("the data is on GPU {id}, and segfuse uses GPU 0"))
                        .with_help("move the data, or put its GPU first in CUDA_VISIBLE_DEVICES"))
                }
                (other, _) => Err(Error::unsupported(format_args!("data on a device of type {other}"))),
            }
        }
    }

    unsafe fn read_gpu(&self, array: ArrowDeviceArray, fields: &Fields) -> Result<Frame> {
        if let Some(field) = fields.iter().find(|field| !is_native(field.data_type())) {
            let (name, ty) = (field.name(), field.data_type());
            return Err(Error::invalid(format!("column `{name}` has type {ty}, which cannot be read from the GPU"))
                .with_help("convert it to integers or to floats of 32 or 64 bits, or move the table to the host"));
        }
        let types: Vec<_> = fields.iter().map(|field| column_type(field.data_type())).collect();
        let (layout, context) = (Layout::of(&array.array), self.settings.context());
        // SAFETY: the caller vouches for the array, whose event lives as long as it does.
        let table = unsafe {
            let event = array.sync_event.cast::<*mut c_void>().as_ref().copied().unwrap_or_default();
            Gpu::get()?.start(&context).import(&layout, fields, &types, Arc::new(array.array), event)?
        };
        let fields = fields.iter().map(|field| Field::new(field.name(), result_type(field.data_type()), true));
        let kept = Kept::on_device(&Schema::new(fields.collect::<Fields>()), table);
        Ok(Frame::of_contents(self, "device array", Arc::new(Contents::Kept(Box::new(kept)))))
    }
}
