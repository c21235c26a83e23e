//! Grammars, schemas and typed answers. The model is random, so only the constraint shapes them.

use llama::{Error, Grammar, Model, ReplyOptions, Result, Sampler, Sampling, Tool};
use llama_testkit::vocabulary::{FIRST_BYTE, FIRST_WORD};
use serde_json::{Value, json};

use crate::support::*;

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Order {
    #[schemars(length(min = 1, max = 4))]
    item: String,
    #[schemars(range(min = 1, max = 20))]
    count: u8,
    #[schemars(length(min = 1, max = 2))]
    sizes: Vec<Size>,
    #[expect(dead_code, reason = "that it parses is the test")]
    paid: Option<bool>,
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
enum Size {
    Small,
    Large,
}

#[test]
fn every_cache_extracts_a_typed_value() {
    let model = tiny();
    for (seed, cache) in (0..).zip(every_cache()) {
        let options = ReplyOptions::new().sampling(Sampling::new().seed(seed));
        let mut chat = chat(&model, 512)
            .kv_cache(cache)
            .reply_options(options)
            .build()
            .unwrap();
        let order: Order = chat.extract("Two small teas").unwrap();
        assert!(order.item.chars().count() <= 4, "{order:?}");
        assert!(
            (1..=20).contains(&order.count) && (1..=2).contains(&order.sizes.len()),
            "{order:?}"
        );
    }
}

#[test]
fn an_extraction_that_is_cut_short_returns_its_text() {
    let mut chat = chat(&tiny(), 128)
        .reply_options(ReplyOptions::new().max_tokens(3))
        .build()
        .unwrap();
    let Err(Error::Output { reason, text }) = chat.extract::<Order>("Tea") else {
        panic!("not cut short")
    };
    assert!(reason.contains("cut short") && text.starts_with('{'));
}

#[test]
fn a_grammar_holds_under_every_seed() {
    let mut chat = chat(&tiny(), 128).build().unwrap();
    let grammar =
        Grammar::gbnf("# A verdict.\r\nroot ::= (\"yes\" | \"no\") [0-9]{2}\r\n").unwrap();
    for seed in 0..10 {
        chat.clear();
        let options = ReplyOptions::new()
            .grammar(grammar.clone())
            .sampling(Sampling::new().seed(seed));
        let text = chat
            .send_with("?", &options)
            .unwrap()
            .finish()
            .unwrap()
            .text;
        let (word, digits) = text.split_at(text.len() - 2);
        assert!(
            ["yes", "no"].contains(&word) && digits.parse::<u8>().is_ok(),
            "{text}"
        );
    }
}

#[test]
fn mistakes_in_grammars_schemas_and_tools_are_named() {
    for (grammar, cause) in [
        ("", "`root` is not defined"),
        ("root ::= other", "`other` is not defined"),
        ("root ::= \"a\"\nx = 1", "line 2"),
        ("root ::= \"a", "expected `\"`"),
        ("root ::= \"a\"{3,2}", "above the maximum"),
    ] {
        assert_refused(Grammar::gbnf(grammar), cause);
    }
    assert_refused(Grammar::json_schema(&json!(3)), "must be an object");
    assert_refused(Grammar::json_schema(&json!({"type": "text"})), "text");
    assert_refused(
        Grammar::json_schema(&json!({"$ref": "#/$defs/none"})),
        "none",
    );
    assert_refused(Tool::new::<Order>("two words", ""), "name");
    assert_refused(Tool::new::<u8>("number", ""), "struct");
}

/// Whether the grammar allows this answer.
fn follow(model: &Model, grammar: &Grammar, text: &str) -> Result<()> {
    let mut sampler = Sampler::new(model, &Sampling::greedy())?.constrain(grammar)?;
    let tokens = model.tokenizer().encode(text)?.into_iter();
    tokens
        .chain(model.tokenizer().eos())
        .try_for_each(|token| sampler.accept(token))
}

#[test]
fn a_recursive_type_has_a_grammar() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Chain {
        next: Option<Box<Chain>>,
    }
    let text = r#"{"next": {"next": null}}"#;
    follow(&tiny(), &Grammar::of::<Chain>().unwrap(), text).unwrap();
    assert!(serde_json::from_str::<Chain>(text).unwrap().next.is_some());
}

#[test]
fn the_variant_of_a_tagged_enum_keeps_its_tag() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    #[serde(tag = "action")]
    enum Action {
        Buy(Order),
    }
    let options = ReplyOptions::new().sampling(Sampling::new().seed(1));
    let mut chat = chat(&tiny(), 512).reply_options(options).build().unwrap();
    let Action::Buy(order) = chat.extract("Tea").unwrap();
    assert!((1..=20).contains(&order.count));
}

#[test]
fn wrapped_references_and_huge_bounds_keep_their_meaning() {
    let model = tiny();
    let wrapped = json!({"allOf": [{"$ref": "#/$defs/n"}], "$defs": {"n": {"type": "integer"}}});
    for (schema, allowed, forbidden) in [
        (wrapped, "7", "{}"),
        (
            json!({"type": "integer", "minimum": 0, "maximum": u64::MAX}),
            "1234",
            "-1",
        ),
        (
            json!({"type": "integer", "minimum": -1e30, "maximum": 5}),
            "-1234",
            "6",
        ),
        (
            json!({"type": ["integer", "null"], "exclusiveMaximum": f64::MAX}),
            "1234",
            "0.5",
        ),
    ] {
        let grammar = Grammar::json_schema(&schema).unwrap();
        follow(&model, &grammar, allowed).unwrap();
        assert_refused(follow(&model, &grammar, forbidden), "does not allow");
    }
    for empty in [
        json!({"type": "integer", "minimum": 100, "maximum": 1}),
        json!({"type": "integer", "exclusiveMinimum": 1, "exclusiveMaximum": 2}),
    ] {
        assert_refused(Grammar::json_schema(&empty), "no value follows");
    }
}

#[test]
fn a_pattern_holds_for_the_string_and_not_for_its_json() {
    let model = tiny();
    for (pattern, allowed, forbidden) in [
        (r"^\d{3}-\d{2}$", r#""123-45""#, r#""12a-45""#),
        (r"^[\w-.]+@\S+$", r#""a-b.c_@é""#, r#""a@b c""#),
        (r"^.+$", r#""a b""#, r#""a"b""#),
        (r"^[ -~]*$", r#""a b~""#, r#""a\q""#),
        (r"^[^-a\s]+?$", r#""bc""#, r#""""#),
        (r"^(?:é+|a\.?)\/$", r#""éé/""#, r#""/""#),
        (r#"^"a\\\n$"#, r#""\"a\\\n""#, r#"""a"#),
    ] {
        let grammar = Grammar::json_schema(&json!({"pattern": pattern})).unwrap();
        follow(&model, &grammar, allowed).expect(pattern);
        assert_refused(follow(&model, &grammar, forbidden), "does not allow");
    }
}

#[test]
fn whatever_a_random_pattern_allows_is_a_json_string() {
    let parts = [
        ".", "a", "é", "\"", r"\\", r"\W", r"\s", r"\n", "[^a]", "[\0-z]", r"[\t-z]", "(a|.)",
    ];
    let (model, mut random) = (tiny(), fastrand::Rng::with_seed(1));
    let mut context = model.context(&options(64)).unwrap();
    for seed in 0..100 {
        let part = |_| {
            let repeat = random.choice(["", "?", "{2}", "{0,3}?"]).unwrap();
            random.choice(parts).unwrap().to_owned() + repeat
        };
        let pattern = format!("^{}$", (0..3).map(part).collect::<String>());
        let grammar = Grammar::json_schema(&json!({"pattern": pattern})).unwrap();
        let sampling = Sampling::new().temperature(100.0).top_k(0).seed(seed);
        let options = ReplyOptions::new().sampling(sampling).grammar(grammar);
        let reply = context.generate(0, &[9], &options).unwrap();
        let text = reply.finish().unwrap().text;
        assert!(
            serde_json::from_str::<String>(&text).is_ok(),
            "{pattern:?}: {text:?}"
        );
    }
}

#[test]
fn gbnf_keeps_its_meaning_however_ambiguous() {
    let model = tiny();
    let deep = format!("{}1+2{}", "(".repeat(40), ")".repeat(40));
    let sums = r#"root ::= term "+" root | term
        term ::= [0-9] | "(" root ")""#;
    for (grammar, allowed, forbidden) in [
        (sums, deep.as_str(), "(1+)"),
        (r#"root ::= root "b" | "a""#, "abb", "b"),
        (r#"root ::= ([a-z-]+ " "?)+"#, "a-b c", "a  b"),
        (r#"root ::= [a-z]+ "ing" root?"#, "singing", "sang"),
        (r#"root ::= ("a" "bc" | "ab" "d") root?"#, "abcabd", "ab"),
        (
            r#"root ::= "a"{2,}{2} "" | "\x7f\u00e9\"/""#,
            "\x7fé\"/",
            "aaa",
        ),
        (r#"root ::= [^\x00-\x60\]-]{0,2} . [/-]"#, "é\n-", "A--"),
        (r#"root ::= "x"*"#, "", "y"),
        ("root ::= <[101]> !<[101]>*", "abc", "aba"),
    ] {
        let parsed = Grammar::gbnf(grammar).unwrap();
        follow(&model, &parsed, allowed).expect(grammar);
        assert_refused(follow(&model, &parsed, forbidden), "does not allow");
    }
    let unknown = Grammar::gbnf("root ::= <think>").unwrap();
    assert_refused(follow(&model, &unknown, ""), "not a token");
}

/// The oracle is a regular expression. A rule that reaches itself makes the same language take the
/// path of grammars that are not regular.
#[test]
fn a_random_gbnf_grammar_allows_what_its_regex_does() {
    fn expression(random: &mut fastrand::Rng, depth: usize) -> (String, String) {
        let leaves = [
            ("\"a\"", "a"),
            ("\"ab\"", "ab"),
            ("[ab]", "[ab]"),
            ("[^a]", "[^a]"),
        ];
        let (gbnf, regex) = match depth {
            0 => random
                .choice(leaves)
                .map(|(a, b)| (a.into(), b.into()))
                .unwrap(),
            _ => {
                let [left, right] = [(); 2].map(|()| expression(random, depth - 1));
                let joint = random.choice(["|", "", ""]).unwrap();
                (
                    format!("{} {joint} {}", left.0, right.0),
                    format!("{}{joint}{}", left.1, right.1),
                )
            }
        };
        let repeat = random
            .choice(["", "", "?", "*", "+", "{2}", "{0,2}"])
            .unwrap();
        (format!("({gbnf}){repeat}"), format!("(?:{regex}){repeat}"))
    }
    let (model, mut random) = (tiny(), fastrand::Rng::with_seed(1));
    let mut allowed = 0;
    for _ in 0..30 {
        let (gbnf, regex) = expression(&mut random, 2);
        let regex = fancy_regex::Regex::new(&format!("^{regex}$")).unwrap();
        for ending in ["", " | \"!\" root"] {
            let grammar = Grammar::gbnf(&format!("root ::= {gbnf}{ending}")).unwrap();
            for length in 0..6 {
                let text: String = (0..length).map(|_| random.char('a'..='b')).collect();
                let is_allowed = follow(&model, &grammar, &text).is_ok();
                assert_eq!(
                    is_allowed,
                    regex.is_match(&text).unwrap(),
                    "{gbnf}{ending}: {text}"
                );
                allowed += usize::from(is_allowed);
            }
        }
    }
    assert!((60..300).contains(&allowed), "{allowed}");
}

#[test]
fn what_breaks_a_schema_cannot_be_written() {
    let model = tiny();
    let formatted = |name| json!({"type": "string", "format": name});
    let count = json!({"count": {"type": "integer"}});
    let node = |last: &str| {
        let properties = json!({"left": {"$ref": "#"}, last: {"type": "null"}});
        json!({"properties": properties, "required": ["left", last]})
    };
    for (schema, allowed, forbidden) in [
        (json!({"type": "integer", "minimum": 100}), "100", "12"),
        (
            json!({"type": "integer", "exclusiveMaximum": 0}),
            "-5",
            "-05",
        ),
        (
            json!({"type": "number", "minimum": 0.5, "maximum": 1.5}),
            "1.25",
            "1.75",
        ),
        (json!({"minimum": 100}), "100", "12"),
        (
            json!({"$defs": count, "$ref": "#/$defs/count", "maximum": 5}),
            "5",
            "12",
        ),
        (formatted("ipv4"), r#""10.0.0.1""#, r#""999.1""#),
        (formatted("email"), r#""a@b.org""#, r#""a b""#),
        (formatted("date"), r#""2024-02-29""#, r#""2024-02-31""#),
        (json!({"pattern": "b+c|^x"}), r#""abcd""#, r#""ax""#),
        (
            json!({"properties": {"a": true}}),
            r#"{"a": 1}"#,
            r#"{"a": 1, "b": 2}"#,
        ),
        (
            json!({"items": [{"const": 1}, {"const": 2}]}),
            "[1, 2]",
            "[2]",
        ),
        (
            json!({"anyOf": [node("a"), node("b"), {"type": "null"}]}),
            r#"{"left": {"left": null, "b": null}, "a": null}"#,
            r#"{"left": null}"#,
        ),
    ] {
        let grammar = Grammar::json_schema(&schema).unwrap();
        follow(&model, &grammar, allowed).expect(allowed);
        assert_refused(follow(&model, &grammar, forbidden), "does not allow");
    }
}

#[test]
fn no_minimum_lets_a_smaller_number_through() {
    let model = tiny();
    for minimum in (-120..1200).step_by(37) {
        let grammar = Grammar::json_schema(&json!({"type": "integer", "minimum": minimum}));
        for number in [minimum - 1, minimum, minimum / 10, minimum / 10 + 2] {
            let result = follow(&model, grammar.as_ref().unwrap(), &number.to_string());
            assert_eq!(result.is_ok(), number >= minimum, "{number} of {minimum}");
        }
    }
}

#[test]
fn a_flattened_enum_has_its_own_fields_and_one_variant() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Shape {
        #[schemars(range(min = 1))]
        id: u8,
        #[serde(flatten)]
        _form: Form,
    }
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    enum Form {
        Circle {},
        Square {},
    }
    let mut chat = chat(&tiny(), 512).build().unwrap();
    for seed in 0..5 {
        chat.clear();
        chat.set_options(ReplyOptions::new().sampling(Sampling::new().seed(seed)));
        assert!(chat.extract::<Shape>("?").unwrap().id >= 1);
    }
    let grammar = Grammar::of::<Shape>().unwrap();
    follow(&tiny(), &grammar, r#"{"id": 1, "Square": {}}"#).unwrap();
    for text in [
        r#"{"id": 1}"#,
        r#"{"Square": {}}"#,
        r#"{"id": 1, "Circle": {}, "Square": {}}"#,
    ] {
        assert_refused(follow(&tiny(), &grammar, text), "does not allow");
    }
}

#[test]
fn an_answer_that_only_the_validator_refuses_is_an_error_with_its_text() {
    let mut context = tiny().context(&options(128)).unwrap();
    let pair = json!({"items": {"const": 1}, "minItems": 2, "maxItems": 2, "uniqueItems": true});
    for (schema, expected) in [
        (pair, json!([1, 1])),
        (json!({"const": "a", "not": {"type": "string"}}), json!("a")),
        (json!({"const": "ab", "pattern": "a(?!b)"}), json!("ab")),
    ] {
        let options = ReplyOptions::new().grammar(Grammar::json_schema(&schema).unwrap());
        let options = options.sampling(Sampling::greedy());
        let result = context.generate(0, &[9], &options).unwrap().finish();
        let Err(Error::Output { reason, text }) = result else {
            panic!("{schema}: {result:?}");
        };
        assert!(reason.contains("breaks the schema"), "{reason}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), expected);
    }
}

#[test]
fn top_k_counts_only_the_tokens_that_the_grammar_allows() {
    let (model, grammar) = (tiny(), Grammar::gbnf("root ::= [0-9]+").unwrap());
    let digit = |digit: u8| FIRST_BYTE + u32::from(b'0' + digit);
    let mut logits = [0.0; 320];
    logits[FIRST_WORD as usize..].fill(2.0);
    (logits[digit(1) as usize], logits[digit(2) as usize]) = (2.1, 1.9);
    let sampler = Sampler::new(&model, &Sampling::new().top_k(2).seed(1)).unwrap();
    let mut sampler = sampler.constrain(&grammar).unwrap();
    let picks =
        std::collections::BTreeSet::from_iter((0..40).map(|_| sampler.sample(&logits).unwrap()));
    assert_eq!(picks, [digit(1), digit(2)].into());
}

#[test]
fn an_enum_may_have_thousands_of_values() {
    let choices: Vec<_> = (0..5000).map(|number| format!("item {number}")).collect();
    let grammar = Grammar::json_schema(&json!({"items": {"enum": choices}})).unwrap();
    follow(&tiny(), &grammar, r#"["item 4999"]"#).unwrap();
    assert_refused(
        follow(&tiny(), &grammar, r#"["item 5000"]"#),
        "does not allow",
    );
}
