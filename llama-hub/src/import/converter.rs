//! Lists the output's tensors, checking each against the checkpoint, and then writes them.

use std::io;
use std::path::Path;

use llama_gguf::{Header, TensorType, Writer};

use super::checkpoint::{Checkpoint, SourceTensor};
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::progress::{Progress, Stage};
use crate::quantizer::{Matrix, ModelShape, Quantizer};
use crate::weights::Weights;

/// Values converted at a time: few enough to stay in the processor's cache.
const CHUNK: usize = 1 << 16;
/// The same for a [`Quantizer`]: enough to keep all of its threads busy.
const QUANTIZER_CHUNK: usize = 1 << 22;

/// What decides the type that a tensor is stored in.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Precision {
    /// Always f32.
    Full,
    /// The chosen weight type.
    Matrix,
    /// The chosen weight type, with more bits if that has few.
    Output,
}

enum Data {
    /// The rows of each tensor, one after another.
    Copied(Vec<(SourceTensor, Transform)>),
    Computed(Vec<f32>),
}

struct OutputTensor {
    name: String,
    shape: Vec<usize>,
    precision: Precision,
    data: Data,
}

/// Maps the tensors of a checkpoint to those of a GGUF file. It reads no weights.
pub(super) struct Converter {
    pub(super) checkpoint: Checkpoint,
    tensors: Vec<OutputTensor>,
}

impl Converter {
    pub(super) fn new(checkpoint: Checkpoint) -> Self {
        Self {
            checkpoint,
            tensors: Vec::new(),
        }
    }

    /// Adds a tensor whose rows are those of `parts`, one after another.
    pub(super) fn concatenate(
        &mut self,
        name: &str,
        precision: Precision,
        parts: Vec<(SourceTensor, Transform)>,
    ) {
        let mut shape = parts[0].0.shape.clone();
        shape[0] = parts.iter().map(|(source, _)| source.shape[0]).sum();
        self.tensors.push(OutputTensor {
            name: name.into(),
            shape,
            precision,
            data: Data::Copied(parts),
        });
    }

    /// Adds the `.weight` of the module `from`, and its `.bias` if `options` say that it has one.
    pub(super) fn module(
        &mut self,
        to: &str,
        from: &str,
        shape: &[usize],
        options: Module,
    ) -> Result<()> {
        let precision = match shape {
            [_] => Precision::Full,
            _ => options.precision,
        };
        let has_bias = match options.bias {
            Bias::None => false,
            Bias::IfPresent => self.checkpoint.contains(&format!("{from}.bias")),
            Bias::Required => true,
        };
        let bias = has_bias.then_some(("bias", &shape[..1], Precision::Full));
        for (part, shape, precision) in [("weight", shape, precision)].into_iter().chain(bias) {
            let source = self.checkpoint.take(&format!("{from}.{part}"), shape)?;
            let parts = vec![(source, options.transform.clone())];
            self.concatenate(&format!("{to}.{part}"), precision, parts);
        }
        Ok(())
    }

    /// Adds a vector that the checkpoint does not hold.
    pub(super) fn computed(&mut self, name: &str, values: Vec<f32>) {
        self.tensors.push(OutputTensor {
            name: name.into(),
            shape: vec![values.len()],
            precision: Precision::Full,
            data: Data::Computed(values),
        });
    }

    /// Chooses each tensor's type, and lists the tensors in `header`.
    pub(super) fn assign_types<'a>(
        self,
        model: &ModelShape,
        weights: Weights,
        quantizer: &'a dyn Quantizer,
        header: &mut Header,
    ) -> Result<TensorWriter<'a>> {
        // Dropping a tensor that the model computes with would give wrong answers silently.
        if let Some(tensor) = self.checkpoint.first_unused() {
            return Err(Error::unsupported(format!(
                "the tensor {tensor}, which config.json does not account for"
            )));
        }
        let matrices = self
            .tensors
            .iter()
            .filter(|tensor| tensor.precision != Precision::Full);
        let matrix_types = match weights.built_in_types() {
            Some((matrix, output)) => matrices
                .map(|tensor| match tensor.precision {
                    Precision::Output => output,
                    _ => matrix,
                })
                .collect(),
            None => {
                let matrices = matrices.map(|tensor| Matrix {
                    name: &tensor.name,
                    rows: tensor.shape[0],
                    columns: tensor.shape[1],
                });
                quantizer
                    .choose_types(weights.file_type(), model, &Vec::from_iter(matrices))
                    .map_err(quantizer_error(weights))?
            }
        };

        let mut matrix_types = matrix_types.into_iter();
        let mut tensors = Vec::new();
        for tensor in self.tensors {
            let stored_as = match tensor.precision {
                Precision::Full => TensorType::F32,
                _ => matrix_types.next().expect("each matrix was given a type"),
            };
            header
                .add_tensor(&tensor.name, &tensor.shape, stored_as)
                .map_err(|error| {
                    let reason = format!("{error}; use f16 weights");
                    Error::invalid(self.checkpoint.folder(), reason)
                })?;
            tensors.push((tensor.data, stored_as));
        }
        header.set("general.file_type", weights.file_type());
        header.set("general.quantization_version", 2u32);
        Ok(TensorWriter {
            tensors,
            weights,
            quantizer,
        })
    }
}

fn quantizer_error(weights: Weights) -> impl Fn(io::Error) -> Error {
    let weights = weights.name();
    move |cause| Error::Quantize { weights, cause }
}

/// Options of [`Converter::module`].
#[derive(Clone)]
pub(super) struct Module {
    pub(super) bias: Bias,
    /// Of a matrix. Vectors are always f32.
    pub(super) precision: Precision,
    pub(super) transform: Transform,
}

impl Module {
    pub(super) const PLAIN: Self = Self {
        bias: Bias::None,
        precision: Precision::Matrix,
        transform: Transform::None,
    };
}

#[derive(Clone, Copy)]
pub(super) enum Bias {
    None,
    IfPresent,
    Required,
}

/// Streams the values of the tensors that a [`Converter`] listed.
pub(super) struct TensorWriter<'a> {
    tensors: Vec<(Data, TensorType)>,
    weights: Weights,
    quantizer: &'a dyn Quantizer,
}

impl TensorWriter<'_> {
    pub(super) fn write(
        &self,
        header: Header,
        name: &str,
        output: &Path,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<()> {
        let mut file = header.create(output).map_err(Error::io(output))?;
        let sources = self.tensors.iter().flat_map(|(data, _)| match data {
            Data::Copied(parts) => &parts[..],
            Data::Computed(_) => &[],
        });
        let sizes = sources.map(|(source, _)| source.bytes_of(source.len()));
        let mut report = Progress {
            stage: Stage::Import,
            name,
            done: 0,
            total: sizes.sum(),
        };
        let mut advance = |bytes| {
            report.done += bytes;
            progress(report);
        };
        for (data, stored_as) in &self.tensors {
            match data {
                Data::Computed(values) => file.write_values(values).map_err(Error::io(output))?,
                Data::Copied(parts) => {
                    for part in parts {
                        self.copy(part, *stored_as, &mut file, output, &mut advance)?;
                    }
                }
            }
        }
        file.finish().map_err(Error::io(output))
    }

    fn copy(
        &self,
        (source, transform): &(SourceTensor, Transform),
        stored_as: TensorType,
        file: &mut Writer,
        output: &Path,
        advance: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let weights = self.weights;
        let uses_quantizer = weights.built_in_types().is_none() && stored_as.block_values() > 1;
        let columns = source.columns();
        let chunk = if uses_quantizer {
            QUANTIZER_CHUNK
        } else {
            CHUNK
        };
        let chunk = chunk.next_multiple_of(transform.rows_at_once() * columns);
        for start in (0..source.len()).step_by(chunk) {
            let values = source.read(start..source.len().min(start + chunk))?;
            let values = transform.apply(values, columns)?;
            if !stored_as.holds(&values) {
                let reason = format!(
                    "{} holds NaN, infinity or a value too large for {stored_as:?}",
                    source.name
                );
                return Err(Error::invalid(source.path(), reason));
            }
            if uses_quantizer {
                let bytes = self.quantizer.quantize(&values, columns, stored_as);
                file.write_encoded(&bytes.map_err(quantizer_error(weights))?)
            } else {
                file.write_values(&values)
            }
            .map_err(Error::io(output))?;
            advance(source.bytes_of(values.len()));
        }
        Ok(())
    }
}
