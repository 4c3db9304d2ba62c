// The C face of libmodsecurity that `shim.rs` binds.
//
// The library's own C API lets exceptions escape, and reports matches only as text in which a
// request can plant what looks like a rule id. Here every function is `noexcept`, and log entries
// are read from the library's objects. This file compiles against 3.0.9 and 3.0.14.

#include "shim.h"

#include <mutex>

namespace {

// A default action that only notes the rule it runs for. Default actions run on every full match,
// for a chain's first rule last, and a phase ends at the rule that intervenes. So after an
// intervention the last rule noted is its cause.
struct NoteMatch : msc::actions::Action {
    NoteMatch() : Action("noteMatch") {}

    using Action::evaluate;
    bool evaluate(msc::RuleWithActions *rule, msc::Transaction *transaction) override {
        static_cast<Exchange *>(transaction)->last_match = rule;
        return true;
    }
};

// One for each thread, because it holds the persistent collections, which 3.0.9 reads without a
// lock. It is never destroyed: its destructor shuts down libxml2 and libcurl for all their users.
msc::ModSecurity *library() {
    thread_local msc::ModSecurity *const instance = [] {
        static std::mutex initialising;
        const std::lock_guard<std::mutex> alone(initialising);
        auto *made = new msc::ModSecurity();
        made->setConnectorInformation("Weir");
        made->setServerLogCb(
            [](void *exchange, const void *message) {
                static_cast<Exchange *>(exchange)->record(
                    *static_cast<const msc::RuleMessage *>(message));
            },
            msc::RuleMessageLogProperty);
        return made;
    }();
    return instance;
}

}  // namespace

extern "C" {

// Such as "ModSecurity v3.0.14 (Linux)".
Bytes weir_msc_identity() noexcept {
    try {
        return view(library()->whoAmI());
    } catch (...) {
        return {};
    }
}

Rules *weir_msc_rules_new() noexcept {
    try {
        library();
        return new Rules();
    } catch (...) {
        return nullptr;
    }
}

// Reads the file at `path`; or `content`, if there is any, in its name.
bool weir_msc_rules_load(Rules *rules, Bytes path, Bytes content, Bytes *error) noexcept {
    try {
        try {
            const int loaded = content.start == nullptr
                                   ? rules->set.loadFromUri(text(path).c_str())
                                   : rules->set.load(text(content).c_str(), text(path));
            if (loaded >= 0) {
                for (auto &actions : rules->set.m_defaultActions) {
                    actions.push_back(std::make_shared<NoteMatch>());
                }
                return true;
            }
            rules->error = rules->set.getParserError();
        } catch (const std::exception &exception) {
            rules->error = std::string("libmodsecurity failed while parsing: ") + exception.what();
        }
    } catch (...) {
        rules->error.clear();
    }
    *error = view(rules->error);
    return false;
}

void weir_msc_rules_free(Rules *rules) noexcept { delete rules; }

Exchange *weir_msc_exchange_new(Rules *rules) noexcept {
    try {
        auto *exchange = new Exchange(library(), &rules->set);
        if (const auto &shared = rules->collections; !shared.empty()) {
            exchange->defers_phases = true;
            exchange->m_collections.m_global_collection = shared[0].get();
            exchange->m_collections.m_ip_collection = shared[1].get();
            exchange->m_collections.m_resource_collection = shared[2].get();
            exchange->m_collections.m_session_collection = shared[3].get();
            exchange->m_collections.m_user_collection = shared[4].get();
        }
        return exchange;
    } catch (...) {
        return nullptr;
    }
}

void weir_msc_exchange_free(Exchange *exchange) noexcept { delete exchange; }

Step weir_msc_connection(Exchange *exchange, Bytes client, uint16_t client_port, Bytes server,
                         uint16_t server_port) noexcept {
    return exchange->step([&] {
        exchange->processConnection(text(client).c_str(), client_port, text(server).c_str(),
                                    server_port);
    });
}

Step weir_msc_request_line(Exchange *exchange, Bytes method, Bytes uri, Bytes version) noexcept {
    return exchange->step([&] {
        exchange->processURI(text(uri).c_str(), text(method).c_str(), text(version).c_str());
    });
}

Step weir_msc_request_headers(Exchange *exchange, const Header *headers, size_t count) noexcept {
    return exchange->read([&] {
        for (size_t i = 0; i < count; i++) {
            exchange->addRequestHeader(text(headers[i].name), text(headers[i].value));
        }
        exchange->processRequestHeaders();
    });
}

bool weir_msc_wants_request_body(const Exchange *exchange) noexcept {
    return exchange->is_on() && !exchange->request_body_full;
}

Step weir_msc_request_body(Exchange *exchange, Bytes chunk) noexcept {
    return exchange->step([&] {
        exchange->request_body_full =
            !exchange->appendRequestBody(unsigned_start(chunk), chunk.length);
    });
}

Step weir_msc_request_end(Exchange *exchange) noexcept {
    return exchange->read([&] { exchange->processRequestBody(); });
}

bool weir_msc_may_inspect_response_body(const Exchange *exchange) noexcept {
    return exchange->is_on() &&
           exchange->m_rules->m_secResponseBodyAccess == msc::RulesSet::TrueConfigBoolean;
}

Step weir_msc_response_headers(Exchange *exchange, uint16_t status, Bytes version,
                               const Header *headers, size_t count) noexcept {
    return exchange->read([&] {
        for (size_t i = 0; i < count; i++) {
            exchange->addResponseHeader(text(headers[i].name), text(headers[i].value));
        }
        // The nginx connector spells the protocol with a space.
        exchange->processResponseHeaders(status, "HTTP " + text(version));
    });
}

bool weir_msc_wants_response_body(const Exchange *exchange) noexcept {
    const auto &types = exchange->m_rules->m_responseBodyTypeToBeInspected;
    return weir_msc_may_inspect_response_body(exchange) && !exchange->response_body_full &&
           (!types.m_set || types.m_value.count(exchange->m_variableResponseContentType.m_value));
}

Step weir_msc_response_body(Exchange *exchange, Bytes chunk) noexcept {
    return exchange->step([&] {
        exchange->response_body_full =
            !exchange->appendResponseBody(unsigned_start(chunk), chunk.length);
    });
}

Step weir_msc_response_end(Exchange *exchange) noexcept {
    return exchange->read([&] { exchange->processResponseBody(); });
}

// `status` is 0 if the client got none. Phase 5 cannot intervene, so the library is not asked.
Step weir_msc_finish(Exchange *exchange, uint16_t status) noexcept {
    try {
        if (status != 0) exchange->updateStatusCode(status);
        exchange->processLogging();
        return {Step::Passed, 0, {}};
    } catch (...) {
        return {Step::Threw, 0, {}};
    }
}

bool weir_msc_entry(const Exchange *exchange, size_t index, EntryView *out) noexcept {
    if (index >= exchange->entries.size()) return false;
    const Entry &entry = exchange->entries[index];
    *out = {entry.rule,       entry.severity,     view(entry.message),
            view(entry.data), view(entry.target), entry.hits.size()};
    return true;
}

HitView weir_msc_hit(const Exchange *exchange, size_t entry, size_t index) noexcept {
    const Hit &hit = exchange->entries[entry].hits[index];
    return {view(hit.target), view(hit.value), hit.start, hit.length};
}

void weir_msc_exempt(Exchange *exchange, const void *exemptions,
                     decltype(Exchange::is_removed) is_removed,
                     decltype(Exchange::hide_targets) hide_targets) noexcept {
    exchange->exemptions = exemptions;
    exchange->is_removed = is_removed;
    exchange->hide_targets = hide_targets;
}

// Keeps a value from each link of the rule that has been reached.
void weir_msc_hide(Exchange *exchange, Bytes name) noexcept {
    try {
        for (auto *link = exchange->reached; link != nullptr;
             link = link->m_chainedRuleChild.get()) {
            exchange->m_ruleRemoveTargetById.emplace_front(link->m_ruleId, text(name));
            exchange->hidden++;
            exchange->decoded_by_id++;
        }
    } catch (...) {
        // The value stays inspected.
    }
}

}  // extern "C"
