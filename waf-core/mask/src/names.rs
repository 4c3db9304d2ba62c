//! Tells the names of secrets from other names, by their words.

/// Secret as a whole word. Each is also a part of harmless ones: `author`, `shipping`, `design`.
const WORDS: &[&str] = &[
    "assertion",
    "auth",
    "authentication",
    "bearer",
    "cc",
    "cookie",
    "cookies",
    "cred",
    "creds",
    "csc",
    "iban",
    "key",
    "keys",
    "mfa",
    "oauth",
    "otp",
    "pin",
    "psk",
    "psw",
    "pw",
    "sess",
    "sid",
    "sig",
    "ssn",
    "totp",
];
/// Secret at the end of a word: `newpass`, `authtoken`.
const ENDINGS: &[&str] =
    &["nonce", "pass", "pwd", "secret", "secrets", "session", "signature", "token", "tokens"];
const HARMLESS: &[&str] = &["bypass", "compass", "obsession", "possession", "surpass", "trespass"];
/// Secret wherever they stand, with or without separators between their words.
const PARTS: &[&str] = &[
    "accesscode",
    "accesskey",
    "apikey",
    "authcode",
    "authkey",
    "authorisation",
    "authorization",
    "backupcode",
    "cardno",
    "cardnum",
    "ccnum",
    "codeverifier",
    "contrasena",
    "credential",
    "creditcard",
    "csrf",
    "cvc",
    "cvv",
    "jwt",
    "kennwort",
    "motdepasse",
    "onetimecode",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "passwort",
    "pincode",
    "privatekey",
    "recoverycode",
    "resetcode",
    "samlrequest",
    "samlresponse",
    "secretkey",
    "securityanswer",
    "securitycode",
    "sessid",
    "sessionid",
    "sessionkey",
    "smscode",
    "verificationcode",
    "xsrf",
];
/// Secret only as the last word of a name that has no other, as in OAuth and single sign-on.
const ALONE: &[&str] = &["code", "ticket"];

/// `more` are further parts, in lower case.
pub fn is_secret(name: &[u8], more: &[String]) -> bool {
    let lower = String::from_utf8_lossy(name).to_lowercase();
    let joined: String = lower.chars().filter(char::is_ascii_alphabetic).collect();
    let is_secret_word = |word: &[u8]| {
        let word = String::from_utf8_lossy(word).to_ascii_lowercase();
        let ends_so = ENDINGS.iter().any(|ending| word.ends_with(ending));
        WORDS.contains(&&*word) || ends_so && !HARMLESS.contains(&&*word)
    };
    more.iter().any(|part| lower.contains(part))
        || PARTS.iter().any(|part| joined.contains(part))
        || ALONE.contains(&lower.strip_prefix("json.").unwrap_or(&lower))
        || words(name).any(is_secret_word)
}

/// Splits at all that is no letter, and before a capital that follows a small letter.
fn words(name: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = name.split(|byte| !byte.is_ascii_alphabetic());
    runs.flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_judged_by_their_words() {
        let secret = "password user[passwd] pass1 newPwd json.user.pin X-Api-Key apikey code \
            Proxy-Authorization access_token JSESSIONID PHPSESSID card_number _wpnonce \
            X-Amz-Signature clientSecret laravel_session X-Auth SAMLResponse Tax-ID";
        let harmless = "author postcode shipping keyword design passenger compass secretary \
            country_code inside monkey spinner signup Accept Content-Type json.items.0.text";
        let more = ["tax-id".to_owned()];
        for (names, expected) in [(secret, true), (harmless, false)] {
            for name in names.split_whitespace() {
                assert_eq!(is_secret(name.as_bytes(), &more), expected, "{name}");
            }
        }
    }
}
