//! A file whose tensors are described, and filled only as they are written.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use fastrand::Rng;
use half::f16;
use llama_gguf::{Header, TensorType, Value, Writer};

/// Values generated at a time.
const PIECE: usize = 1 << 16;
const ADAPTER_RANK: usize = 8;

pub(crate) enum Fill {
    Constant(f32),
    Values(Vec<f32>),
    /// Uniform around zero, after some values that are zero.
    Random {
        deviation: f32,
        zeros: usize,
    },
}

impl Fill {
    pub(crate) fn random(deviation: f32) -> Self {
        Self::Random {
            deviation,
            zeros: 0,
        }
    }
}

struct Tensor {
    name: String,
    shape: Vec<usize>,
    stored_as: TensorType,
    fill: Fill,
}

pub(crate) struct Blueprint {
    pub(crate) header: Header,
    architecture: &'static str,
    matrix_type: TensorType,
    tensors: Vec<Tensor>,
    /// Goes before the name of each tensor that is added.
    pub(crate) prefix: String,
}

impl Blueprint {
    pub(crate) fn new(architecture: &'static str, matrix_type: TensorType) -> Self {
        let mut header = Header::default();
        header.set("general.architecture", architecture);
        header.set("general.name", "synthetic");
        header.set("general.file_type", matrix_type.file_type());
        Self {
            header,
            architecture,
            matrix_type,
            tensors: Vec::new(),
            prefix: String::new(),
        }
    }

    /// Sets a key under the architecture's prefix.
    pub(crate) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.header
            .set(format!("{}.{key}", self.architecture), value);
    }

    pub(crate) fn set_sizes<const N: usize>(&mut self, sizes: [(&str, usize); N]) {
        for (key, size) in sizes {
            self.set(key, size as u32);
        }
    }

    /// Adds an f32 tensor.
    pub(crate) fn exact(&mut self, name: &str, shape: &[usize], fill: Fill) {
        self.add(name, shape, TensorType::F32, fill);
    }

    pub(crate) fn weight(&mut self, name: &str, shape: &[usize], fill: Fill) {
        self.add(&format!("{name}.weight"), shape, self.matrix_type, fill);
    }

    /// Adds a matrix that multiplies the deviation of its input by `gain`.
    pub(crate) fn matrix(&mut self, name: &str, shape: &[usize], gain: f32) {
        let inputs = shape[shape.len() - 1] as f32;
        self.weight(name, shape, Fill::random(gain / inputs.sqrt()));
    }

    /// Adds a norm whose output has the deviation `gain`.
    pub(crate) fn norm(&mut self, name: &str, size: usize, gain: f32) {
        self.exact(&format!("{name}.weight"), &[size], Fill::Constant(gain));
    }

    fn add(&mut self, name: &str, shape: &[usize], stored_as: TensorType, fill: Fill) {
        self.tensors.push(Tensor {
            name: format!("{}{name}", self.prefix),
            shape: shape.into(),
            stored_as,
            fill,
        });
    }

    /// A LoRA adapter for this model's attention matrices.
    pub(crate) fn adapter(&self) -> Self {
        let mut adapter = Self::new(self.architecture, TensorType::F32);
        adapter.header.set("general.type", "adapter");
        adapter.header.set("adapter.type", "lora");
        adapter
            .header
            .set("adapter.lora.alpha", ADAPTER_RANK as f32);
        for Tensor { name, shape, .. } in &self.tensors {
            if let (true, &[rows, columns]) = (name.contains(".attn_"), &shape[..]) {
                for (part, shape) in [("a", [ADAPTER_RANK, columns]), ("b", [rows, ADAPTER_RANK])] {
                    let fill = Fill::random((0.5 / shape[1] as f32).sqrt());
                    adapter.exact(&format!("{name}.lora_{part}"), &shape, fill);
                }
            }
        }
        adapter
    }

    /// As [`write`](Self::write), with the first number of a tensor set to `value`.
    pub(crate) fn write_broken(
        self,
        path: &Path,
        seed: u64,
        name: &str,
        value: f32,
    ) -> io::Result<()> {
        let is_named = |tensor: &Tensor| tensor.name == name;
        let number = self.tensors.iter().position(is_named).expect(name);
        let padded = |Tensor {
                          shape, stored_as, ..
                      }: &Tensor| {
            let blocks = shape.iter().product::<usize>() / stored_as.block_values();
            (blocks * stored_as.block_bytes()).next_multiple_of(32) as i64
        };
        let to_end: i64 = self.tensors[number..].iter().map(padded).sum();
        let bytes: &[u8] = match self.tensors[number].stored_as {
            TensorType::F32 => &value.to_le_bytes(),
            _ => &f16::from_f32(value).to_le_bytes(),
        };
        self.write(path, seed)?;
        let mut file = File::options().write(true).open(path)?;
        file.seek(SeekFrom::End(-to_end))?;
        file.write_all(bytes)
    }

    pub(crate) fn write(mut self, path: &Path, seed: u64) -> io::Result<()> {
        for tensor in &self.tensors {
            self.header
                .add_tensor(&tensor.name, &tensor.shape, tensor.stored_as)?;
        }
        let mut writer = self.header.create(path)?;
        let mut rng = Rng::with_seed(seed);
        for tensor in &self.tensors {
            tensor.write(&mut writer, &mut rng)?;
        }
        writer.finish()
    }
}

impl Tensor {
    fn write(&self, writer: &mut Writer, rng: &mut Rng) -> io::Result<()> {
        let count: usize = self.shape.iter().product();
        let (deviation, zeros) = match self.fill {
            Fill::Constant(value) => return writer.write_values(&vec![value; count]),
            Fill::Values(ref values) => return writer.write_values(values),
            Fill::Random { deviation, zeros } => (deviation, zeros),
        };
        writer.write_values(&vec![0.0; zeros])?;
        // A uniform distribution of width w has the deviation w / √12.
        let width = deviation * 12f32.sqrt();
        for start in (zeros..count).step_by(PIECE) {
            let count = PIECE.min(count - start);
            match self.stored_as {
                TensorType::Q4_0 => writer.write_encoded(&self.blocks(count, width / 16.0, rng)),
                TensorType::Q8_0 => writer.write_encoded(&self.blocks(count, width / 256.0, rng)),
                _ => {
                    let values: Vec<f32> = (0..count).map(|_| (rng.f32() - 0.5) * width).collect();
                    writer.write_values(&values)
                }
            }?;
        }
        Ok(())
    }

    /// Quantized blocks with random codes, which is much faster than quantizing random values.
    fn blocks(&self, values: usize, scale: f32, rng: &mut Rng) -> Vec<u8> {
        let block_bytes = self.stored_as.block_bytes();
        let mut bytes = vec![0; values / self.stored_as.block_values() * block_bytes];
        rng.fill(&mut bytes);
        let [low, high] = f16::from_f32(scale).to_le_bytes();
        for block in bytes.chunks_exact_mut(block_bytes) {
            // The codes have a negative mean, which a random sign on the scale cancels.
            (block[0], block[1]) = (low, high | (block[1] & 0x80));
            if self.stored_as == TensorType::Q8_0 {
                // Quantizing never gives -128, and ggml's kernels rely on that.
                for code in &mut block[2..] {
                    *code = (*code as i8).max(-127) as u8;
                }
            }
        }
        bytes
    }
}
