//! Chooses the most accurate cache that fits.

use super::Probe;
use super::plan::{ContextPlan, Request};
use super::report::Bytes;
use crate::KvType::{self, *};
use crate::{Device, Error, KvCache, Result};

/// Every type, from the least divergence from f16 to the most, as `llama-rs eval` measures it on
/// SmolLM2. Neighbours may swap places on another model or text.
const BY_ACCURACY: [KvType; KvType::ALL.len()] = [
    F16, Q8_0, Fit4, Turbo4, Q4Polar, Tbq4_0, Fit3, Tbq3Tcq, Turbo3, Tbq3_0, Rotor4, Iso4, Fit2,
    Planar4, Q4_0, Rotor3, Iso3, Planar3, Turbo2, Qjl1_256,
];

/// Why the context does not fit, if it does not.
fn excess(probe: &Probe, budget: usize, devices: &[Device]) -> Option<String> {
    if probe.kv_bytes() > budget {
        return Some(format!("needs {}", Bytes(probe.kv_bytes())));
    }
    probe.memory.iter().find_map(|memory| {
        let device = devices.iter().find(|device| device.name == memory.device)?;
        let needed = memory.kv_bytes + memory.scratch_bytes;
        (device.total_bytes > 0 && needed > device.free_bytes).then(|| {
            let (needed, name, free) = (Bytes(needed), &device.name, Bytes(device.free_bytes));
            format!("needs {needed} with its scratch on {name}, which has {free} free")
        })
    })
}

/// `settings` gives everything but the types.
pub(super) fn choose(request: &Request, settings: &KvCache, budget: usize) -> Result<ContextPlan> {
    let devices = crate::devices()?.usable;
    let caches = BY_ACCURACY.iter().map(|&kind| settings.retyped(kind));
    let (mut too_large, mut refused) = (Vec::new(), None);
    for cache in caches.filter(|cache| cache.check().is_ok()) {
        match request.plan(&cache) {
            Ok(plan) => match excess(&plan.probe, budget, &devices) {
                None => return Ok(plan),
                Some(excess) => too_large.push((plan.probe.kv_bytes(), cache, excess)),
            },
            Err(rejection) => drop(refused.get_or_insert((cache, rejection))),
        }
    }
    request.check_cancel()?;
    match too_large.into_iter().min_by_key(|&(bytes, ..)| bytes) {
        Some((_, cache, excess)) => Err(Error::Unsupported(format!(
            "no KV type fits this context in {}: the smallest that works, {cache}, {excess}",
            Bytes(budget)
        ))),
        None => {
            let (cache, rejection) = refused.expect("f16 was tried");
            Err(request.explain(&cache, rejection))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_type_is_ranked() {
        assert!(KvType::ALL.iter().all(|kind| BY_ACCURACY.contains(kind)));
    }
}
