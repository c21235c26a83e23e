//! Some templates tell the model how to call tools, but leave its past calls out of the prompt.
//! A prelude writes those calls into their messages' content, from which llama.cpp also learns
//! their syntax.

const PRELUDE: &str = include_str!("past_calls.jinja");

/// Text by which a template shows the style of its calls, and that style's name in the prelude.
const STYLES: [(&str, &str); 3] = [
    // SmolLM3
    ("<tool_call>", "tagged"),
    // Granite 3
    ("<|tool_call|>", "list"),
    // LFM2
    ("List of tools: ", "python"),
];

/// llama.cpp's Jinja prints null as nothing, and a list as its items run together. Each entry has
/// text by which a template is known, where it prints an argument so, and what to put there.
const REPAIRS: [(&str, &str, &str); 2] = [
    // Gemma 4
    (
        "<|tool_call>call:",
        "{{- argument -}}",
        "{{- 'null' if argument is none else argument -}}",
    ),
    // MiniCPM5
    (
        "<param name=\"",
        "{{- param_value }}",
        "{{- param_value if param_value is string else (param_value | tojson) }}",
    ),
];

/// The template with its past calls in full, if it lacks them.
pub(super) fn complete(template: &str) -> Option<String> {
    for (sign, lossy, repaired) in REPAIRS {
        if template.contains(sign) && template.contains(lossy) {
            return Some(template.replace(lossy, repaired));
        }
    }
    let (_, style) = STYLES.iter().find(|(sign, _)| template.contains(sign))?;
    let prelude = PRELUDE.trim_end();
    (!template.contains("tool_calls"))
        .then(|| format!("{{%- set call_style = '{style}' -%}}{prelude}{template}"))
}
