// The library's persistent collections, kept in Weir's store.

#include "../shim.h"

#include <modsecurity/collection/collections.h>

#include <algorithm>
#include <exception>
#include <stdexcept>

// It has a twin in `collection.rs`. A collection is named by its place in `NAMES`.
// Each function says whether it came to its end.
struct Backend {
    using Visit = void (*)(void *context, Bytes name, Bytes value);

    const void *self;
    // Visits the variable called `name`, or all of the record's if that starts at null.
    bool (*read)(const void *self, size_t collection, Bytes key, Bytes name, Visit, void *context);
    // Removes the variable if `value` starts at null.
    bool (*write)(const void *self, size_t collection, Bytes key, Bytes name, Bytes value);
    bool (*expire)(const void *self, size_t collection, Bytes key, Bytes name, uint32_t seconds);
};

namespace {

using msc::collection::Collection;
using std::string;
using Values = std::vector<const msc::VariableValue *>;
using Exclusions = msc::variables::KeyExclusions;

constexpr const char *NAMES[] = {"GLOBAL", "IP", "RESOURCE", "SESSION", "USER"};

void check(bool is_done) {
    if (!is_done) throw std::runtime_error("the store failed");
}

// The library names a record by a key and the `SecWebAppId`, which the backend knows. It never
// calls the methods without them, which therefore serve the record with the empty key.
class Stored : public Collection {
public:
    Stored(Backend backend, size_t index)
        : Collection(NAMES[index]), backend(backend), index(index) {}

    bool storeOrUpdateFirst(const string &name, string key, string, const string &value) override {
        check(backend.write(backend.self, index, view(key), view(name), view(value)));
        return true;
    }

    bool updateFirst(const string &name, string key, string app, const string &value) override {
        return resolveFirst(name, key, app) && storeOrUpdateFirst(name, key, app, value);
    }

    void del(const string &name, string key, string) override {
        check(backend.write(backend.self, index, view(key), view(name), {}));
    }

    std::unique_ptr<string> resolveFirst(const string &name, string key, string app) override {
        return Copy(*this, key, app, view(name))->resolveFirst(name, key, app);
    }

    void resolveSingleMatch(const string &name, string key, string app, Values *out) override {
        Copy(*this, key, app, view(name))->resolveSingleMatch(name, key, app, out);
    }

    void resolveMultiMatches(const string &name, string key, string app, Values *out,
                             Exclusions &omitted) override {
        Copy(*this, key, app, view(name))->resolveMultiMatches(name, key, app, out, omitted);
    }

    void resolveRegularExpression(const string &pattern, string key, string app, Values *out,
                                  Exclusions &omitted) override {
        Copy(*this, key, app, {})->resolveRegularExpression(pattern, key, app, out, omitted);
    }

    // Only 3.0.14 has these two, and only 3.0.9 the third.
    void setExpiry(const string &name, string key, string, int32_t seconds) {
        check(backend.expire(backend.self, index, view(key), view(name), std::max(seconds, 0)));
    }
    void setExpiry(const string &name, int32_t seconds) { setExpiry(name, "", "", seconds); }
    void store(string name, string value) { storeOrUpdateFirst(name, value); }

    bool storeOrUpdateFirst(const string &name, const string &value) override {
        return storeOrUpdateFirst(name, "", "", value);
    }
    bool updateFirst(const string &name, const string &value) override {
        return updateFirst(name, "", "", value);
    }
    void del(const string &name) override { del(name, "", ""); }
    std::unique_ptr<string> resolveFirst(const string &name) override {
        return resolveFirst(name, "", "");
    }
    void resolveSingleMatch(const string &name, Values *out) override {
        resolveSingleMatch(name, "", "", out);
    }
    void resolveMultiMatches(const string &name, Values *out, Exclusions &omitted) override {
        resolveMultiMatches(name, "", "", out, omitted);
    }
    void resolveRegularExpression(const string &pattern, Values *out,
                                  Exclusions &omitted) override {
        resolveRegularExpression(pattern, "", "", out, omitted);
    }

private:
    // Some of a record's variables, in a collection of the library's own. That one then selects,
    // excludes and names them, with classes that the library does not publish.
    class Copy {
    public:
        Copy(const Stored &from, const string &key, const string &app, Bytes name)
            : owner(nullptr, nullptr, nullptr, nullptr, nullptr), key(key), app(app) {
            owner.m_tx_collection->m_name = from.m_name;
            check(from.backend.read(from.backend.self, from.index, view(key), name, add, this));
            if (failure) std::rethrow_exception(failure);
        }

        Collection *operator->() { return owner.m_tx_collection; }

    private:
        // An exception must not pass through Rust.
        static void add(void *context, Bytes name, Bytes value) noexcept {
            auto &copy = *static_cast<Copy *>(context);
            try {
                copy->storeOrUpdateFirst(text(name), copy.key, copy.app, text(value));
            } catch (...) {
                copy.failure = std::current_exception();
            }
        }

        msc::collection::Collections owner;
        const string &key, &app;
        std::exception_ptr failure;
    };

    Backend backend;
    size_t index;
};

}  // namespace

extern "C" bool weir_msc_use_collections(Rules *rules, Backend backend) noexcept {
    try {
        for (size_t index = 0; index < std::size(NAMES); index++) {
            rules->collections.push_back(std::make_unique<Stored>(backend, index));
        }
        return true;
    } catch (...) {
        rules->collections.clear();
        return false;
    }
}
