//! The rules that inspect NDJSON, for which ModSecurity has no processor.

use std::ops::RangeInclusive;

/// The ids of the rules for NDJSON. Each looks at a whole body, whatever target it reports.
pub const NDJSON_RULES: RangeInclusive<u32> = 200_130..=200_135;

/// The rules of both releases that ordinary JSON text matches, up to paranoia level 2.
const PUNCTUATION: [u32; 8] = [932200, 942200, 942260, 942330, 942340, 942360, 942370, 942430];
const PUNCTUATION_SINCE_4: [u32; 4] = [920540, 932370, 942362, 942520];

/// For the CRS of version `major`.
pub fn rules(major: u8) -> String {
    let (score, more) = match major {
        3 => ("anomaly_score_pl1", &[][..]),
        _ => ("inbound_anomaly_score_pl1", &PUNCTUATION_SINCE_4[..]),
    };
    let removal = |id| {
        let target = format!("ctl:ruleRemoveTargetById={id}");
        format!(",\\\n        {target};ARGS,{target};ARGS_NAMES")
    };
    format!(
        include_str!("ndjson.conf"),
        punctuation = PUNCTUATION.iter().chain(more).map(removal).collect::<String>(),
        score = format_args!("setvar:'tx.{score}=+%{{tx.critical_anomaly_score}}'"),
    )
}
