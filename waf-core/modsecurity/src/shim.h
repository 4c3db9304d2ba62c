// The objects behind the C face of libmodsecurity.

#pragma once

#include <modsecurity/actions/action.h>
#include <modsecurity/collection/collection.h>
#include <modsecurity/modsecurity.h>
#include <modsecurity/rule_message.h>
#include <modsecurity/rule_with_actions.h>
#include <modsecurity/rules_set.h>
#include <modsecurity/transaction.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

namespace msc = modsecurity;

// These five have twins in `shim.rs`.

struct Bytes {
    const char *start;
    size_t length;
};

struct Header {
    Bytes name, value;
};

struct HitView {
    Bytes target, value;
    size_t start, length;  // of the match in the value; no length if it is not known
};

struct EntryView {
    int64_t rule;  // 0 if a limit intervened
    int severity;  // -1 if the rule has none
    Bytes message, data, target;
    size_t hits;
};

struct Step {
    enum Kind : int { Passed, Intervened, Threw } kind;
    int status;
    Bytes location;  // starts at null unless a rule redirects
};

struct Rules {
    msc::RulesSet set;
    std::string error;
    // The assisted engine's GLOBAL, IP, RESOURCE, SESSION and USER; or none.
    std::vector<std::unique_ptr<msc::collection::Collection>> collections;
};

// The library's headers declare this enumeration without its members.
using AllowType = msc::actions::disruptive::AllowType;
constexpr AllowType ALLOW_NOTHING{0}, ALLOW_REQUEST{1}, ALLOW_TRANSACTION{3};

struct Hit {
    std::string target, value;
    size_t start, length;
};

struct Entry {
    int64_t rule;
    int severity;
    std::string message, data, target;
    std::vector<Hit> hits;
};

inline std::string text(Bytes bytes) { return {bytes.start, bytes.start + bytes.length}; }
inline Bytes view(const std::string &text) { return {text.data(), text.size()}; }
inline const unsigned char *unsigned_start(Bytes bytes) {
    return reinterpret_cast<const unsigned char *>(bytes.start);
}

// `RuleMessage::m_rule` is a pointer in 3.0.9 and a reference in 3.0.14.
template <typename T> const T &pointee(T *pointer) { return *pointer; }
template <typename T> const T &pointee(const T &reference) { return reference; }

struct Exchange : msc::Transaction {
    Exchange(msc::ModSecurity *library, msc::RulesSet *rules) : Transaction(library, rules, this) {}

    std::vector<Entry> entries;
    std::string location;
    msc::RuleWithActions *last_match = nullptr;
    bool request_body_full = false;
    bool response_body_full = false;

    // The members of MATCHED_VARS that no later entry is about, sorted.
    std::vector<const msc::VariableValue *> old_matches;

    // For a request that exclusions apply to: what `exempt.rs` is asked, and the rule that it is
    // asked about. Its hidden values are the first of the library's removed targets.
    const void *exemptions = nullptr;
    bool (*is_removed)(const void *, uint32_t) = nullptr;
    void (*hide_targets)(const void *, uint32_t, Exchange *) = nullptr;
    const msc::RuleWithActions *reached = nullptr;
    size_t hidden = 0;

    // For the assisted engine.
    bool defers_phases = false;
    std::vector<size_t> ruled_out;
    // The names and one-digit values of the matches that MATCHED_VARS has yet to be told of.
    std::vector<std::pair<const std::string *, char>> untold_matches;
    size_t decoded_by_id = 0, decoded_by_tag = 0;
    std::vector<Header> listed;

    bool is_on() const { return getRuleEngineState() != msc::RulesSet::DisabledRuleEngine; }

    bool is_exempt_from(const msc::RuleWithActions &rule) const {
        return exemptions != nullptr && is_removed(exemptions, rule.m_ruleId);
    }

    void forget_matches() {
        old_matches.clear();
        for (const auto &[name, match] : m_variableMatchedVars) old_matches.push_back(match);
        std::sort(old_matches.begin(), old_matches.end());
    }

    // The library does not say where a match lies, but a capture shows it for the last value.
    std::vector<Hit> take_hits(const msc::RuleWithActions &rule) {
        constexpr size_t MOST = 16, AROUND = 256;
        const auto capture =
            rule.hasCaptureAction() ? m_collections.m_tx_collection->resolveFirst("0") : nullptr;
        std::vector<Hit> hits;
        for (const auto &[name, match] : m_variableMatchedVars) {
            if (name.rfind("TX:", 0) == 0 || name.rfind("MATCHED_", 0) == 0 ||
                std::binary_search(old_matches.begin(), old_matches.end(), match)) {
                continue;
            }
            const std::string &value = match->getValue();
            const size_t found = capture ? value.find(*capture) : std::string::npos;
            const size_t start = found == std::string::npos ? 0 : found;
            const size_t lead = std::min(start, AROUND);
            hits.push_back({name, value.substr(start - lead, lead + AROUND), lead,
                            found == std::string::npos ? 0 : capture->size()});
            if (hits.size() == MOST) break;
        }
        forget_matches();
        return hits;
    }

    void record(const msc::RuleWithActions &rule, std::string message, std::string data) {
        entries.push_back({rule.m_ruleId, rule.hasSeverity() ? rule.severity() : -1,
                           std::move(message), std::move(data), m_variableMatchedVarName.m_value,
                           take_hits(rule)});
    }

    void record(const msc::RuleMessage &message) {
        record(pointee(message.m_rule), message.m_message, message.m_data);
    }

    // The library never gives the log callback a rule that intervenes. It keeps that rule's
    // message, except under `nolog` and `multiMatch`. No rule has run since, so the macros still
    // expand to what they did.
    void record_intervention(const char *log) {
        if (last_match == nullptr) {
            entries.push_back({0, -1, log != nullptr ? log : "", "", "", {}});
        } else if (!m_rulesMessages.empty() && m_rulesMessages.back().m_isDisruptive) {
            record(m_rulesMessages.back());
        } else {
            record(*last_match, last_match->hasMsg() ? last_match->msg(this) : "",
                   last_match->hasLogData() ? last_match->logData(this) : "");
        }
    }

    // Has the library take in what a phase reads, and run the phase unless that is deferred. Under
    // `allow` it does all but run the rules.
    template <typename Call> Step read(Call call) noexcept {
        const auto allow = m_allowType;
        if (defers_phases) m_allowType = ALLOW_TRANSACTION;
        const Step result = step(call);
        if (defers_phases) m_allowType = allow;
        return result;
    }

    // Calls into the library, then asks it whether to intervene.
    template <typename Call> Step step(Call call) noexcept {
        try {
            last_match = nullptr;
            call();
            msc::ModSecurityIntervention asked{};
            asked.status = 200;
            if (!intervention(&asked)) return {Step::Passed, 0, {}};

            using Owned = std::unique_ptr<char, void (*)(void *)>;
            const Owned log(asked.log, std::free), url(asked.url, std::free);
            record_intervention(log.get());
            if (!url) return {Step::Intervened, asked.status, {}};
            location = url.get();
            return {Step::Intervened, asked.status, view(location)};
        } catch (...) {
            return {Step::Threw, 0, {}};
        }
    }
};
