//! An imported model's logits against those of transformers' formulas, computed here in f64.

use std::f64::consts::TAU;

use llama_hub::Weights;
use safetensors::Dtype;
use serde_json::json;

use crate::checkpoint::{Checkpoint, HEAD_SIZE, WIDTH};

const TOKENS: [u32; 12] = [5, 200, 31, 7, 258, 99, 14, 150, 64, 3, 77, 120];

type Vector = Vec<f64>;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn zip(a: &[f64], b: &[f64], combine: fn(f64, f64) -> f64) -> Vector {
    a.iter().zip(b).map(|(&a, &b)| combine(a, b)).collect()
}

struct Reference<'a> {
    model: &'a Checkpoint,
    /// Changes each rotary frequency.
    scaling: fn(f64) -> f64,
}

impl Reference<'_> {
    fn tensor(&self, name: &str) -> Option<Vector> {
        let tensors = &self.model.tensors;
        let (_, values) = tensors
            .get(name)
            .or(tensors.get(&format!("model.layers.0.{name}")))?;
        Some(values.iter().copied().map(f64::from).collect())
    }

    fn linear(&self, module: &str, x: &[f64]) -> Vector {
        let weight = self.tensor(&format!("{module}.weight")).unwrap();
        let y: Vector = weight.chunks(x.len()).map(|row| dot(row, x)).collect();
        match self.tensor(&format!("{module}.bias")) {
            Some(bias) => zip(&y, &bias, |y, bias| y + bias),
            None => y,
        }
    }

    fn norm(&self, module: &str, x: &[f64]) -> Vector {
        let rms = (dot(x, x) / x.len() as f64 + 1e-6).sqrt();
        let weight = self.tensor(&format!("{module}.weight")).unwrap();
        x.iter()
            .zip(weight)
            .map(|(x, weight)| x / rms * weight)
            .collect()
    }

    fn rotate(&self, head: &[f64], position: usize) -> Vector {
        let half = HEAD_SIZE / 2;
        let channel = |i: usize| {
            let frequency = (self.scaling)(100f64.powf(-((i % half) as f64) / half as f64));
            let (sin, cos) = (position as f64 * frequency).sin_cos();
            head[i] * cos
                + if i < half {
                    -head[i + half]
                } else {
                    head[i - half]
                } * sin
        };
        (0..HEAD_SIZE).map(channel).collect()
    }

    /// What the last of `inputs` gets from attention.
    fn attention(&self, inputs: &[Vector]) -> Vector {
        let last = inputs.len() - 1;
        let mut output = Vec::new();
        for query in self
            .linear("self_attn.q_proj", &inputs[last])
            .chunks(HEAD_SIZE)
        {
            let query = self.rotate(query, last);
            let (mut sum, mut total) = (vec![0.0; HEAD_SIZE], 0.0);
            for (position, x) in inputs.iter().enumerate() {
                let key = self.rotate(&self.linear("self_attn.k_proj", x), position);
                let weight = (dot(&query, &key) / (HEAD_SIZE as f64).sqrt()).exp();
                for (sum, value) in sum.iter_mut().zip(self.linear("self_attn.v_proj", x)) {
                    *sum += weight * value;
                }
                total += weight;
            }
            output.extend(sum.iter().map(|sum| sum / total));
        }
        self.linear("self_attn.o_proj", &output)
    }

    fn logits(&self) -> Vector {
        let table = self.tensor("model.embed_tokens.weight").unwrap();
        let rows = TOKENS.map(|token| &table[token as usize * WIDTH..][..WIDTH]);
        let attended = self.attention(&rows.map(|row| self.norm("input_layernorm", row)));
        let x = zip(rows[TOKENS.len() - 1], &attended, |x, y| x + y);
        let inner = self.norm("post_attention_layernorm", &x);
        let [gate, up] = ["mlp.gate_proj", "mlp.up_proj"].map(|module| self.linear(module, &inner));
        let inner = zip(&gate, &up, |gate, up| gate / (1.0 + (-gate).exp()) * up);
        let x = zip(&x, &self.linear("mlp.down_proj", &inner), |x, y| x + y);
        let tied = self.tensor("lm_head.weight").is_none();
        self.linear(
            if tied {
                "model.embed_tokens"
            } else {
                "lm_head"
            },
            &self.norm("model.norm", &x),
        )
    }
}

/// The RMS error of the imported model's logits, as a fraction of their size.
fn error(model: &Checkpoint, weights: Weights, scaling: fn(f64) -> f64) -> f64 {
    let imported = model.save().open(weights);
    let found = match weights {
        Weights::F16 => crate::logits(&imported, &TOKENS).unwrap(),
        _ => crate::stock_logits(&imported, &TOKENS),
    };
    llama_kernels::relative_distance(&found, &Reference { model, scaling }.logits())
}

const UNSCALED: fn(f64) -> f64 = |frequency| frequency;
const CLOSE: f64 = 0.02;

#[test]
fn each_weight_type_is_as_close_as_its_bits_allow() {
    for (weights, limit) in [
        (Weights::F16, CLOSE),
        (Weights::Q8_0, 0.04),
        (Weights::Q4_0, 0.3),
    ] {
        let error = error(&Checkpoint::llama(), weights, UNSCALED);
        assert!(error < limit, "{weights}: {error}");
    }
}

#[test]
fn half_floats_shards_biases_and_tied_embeddings_are_read() {
    let mut model = Checkpoint::llama();
    model.shards = 3;
    model.set("config.json", "tie_word_embeddings", json!(true));
    model.tensors.remove("lm_head.weight");
    model.add("model.layers.0.self_attn.q_proj.bias", &[2 * HEAD_SIZE]);
    model.add("model.layers.0.self_attn.k_proj.bias", &[HEAD_SIZE]);
    for dtype in [Dtype::F16, Dtype::BF16] {
        model.dtype = dtype;
        assert!(error(&model, Weights::F16, UNSCALED) < CLOSE, "{dtype:?}");
    }
}

#[test]
fn rope_scaling_is_carried_over() {
    let linear: fn(f64) -> f64 = |frequency| frequency / 4.0;
    let llama3: fn(f64) -> f64 = |frequency| match TAU / frequency {
        ..8.0 => frequency,
        32.0.. => frequency / 8.0,
        wavelength => {
            let smooth = (32.0 / wavelength - 1.0) / 3.0;
            (1.0 - smooth) * frequency / 8.0 + smooth * frequency
        }
    };
    for (settings, scaling) in [
        (json!({"type": "linear", "factor": 4.0}), linear),
        (
            json!({
                "rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 32,
                "low_freq_factor": 1.0, "high_freq_factor": 4.0
            }),
            llama3,
        ),
    ] {
        let mut model = Checkpoint::llama();
        model.set("config.json", "rope_scaling", settings);
        assert!(error(&model, Weights::F16, scaling) < CLOSE);
        assert!(error(&model, Weights::F16, UNSCALED) > 5.0 * CLOSE);
    }
}
