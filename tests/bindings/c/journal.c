// The journal, the store's settings and listings, on the store that the argument names.

#define _POSIX_C_SOURCE 200809L

#include <signal.h>
#include <unistd.h>

#include "check.h"

static volatile sig_atomic_t is_interrupted;

static void interrupt(int signal) { is_interrupted = signal; }

static bool should_stop(void *calls) {
    ++*(int *)calls;
    return is_interrupted;
}

static void settings(const tallymark_store *store) {
    tallymark_store_settings found;
    const tallymark_journal_page *page;
    OK(tallymark_store_set_retention(store, "7d"));
    OK(tallymark_store_keep_journal(store, "off"));
    OK(tallymark_store_get_settings(store, &found));
    SAME(found.retention, "7d");
    SAME(found.journal, "off");
    FAILS(tallymark_journal_read(store, NULL, &page), REFUSED, "journal_off");
    OK(tallymark_store_set_retention(store, NULL));
    OK(tallymark_store_keep_journal(store, "400d"));
    INVALID(tallymark_store_set_retention(store, "a week"));
    INVALID(tallymark_store_keep_journal(store, "0"));
    INVALID(tallymark_store_keep_journal(store, NULL));
    INVALID(tallymark_store_get_settings(store, NULL));
    OK(tallymark_store_get_settings(store, &found));
    SAME(found.retention, "");
    SAME(found.journal, "400d");
}

static void sell(const tallymark_store *store) {
    tallymark_store *noted;
    tallymark_transaction *sale;
    OK(tallymark_store_with_note(store, "card", &noted));
    OK(tallymark_stock_init(store, "s", 5, false, NULL));
    OK(tallymark_hold_create(store, "h", &(tallymark_item){"s", 2}, 1, TALLYMARK_FOREVER, NULL, NULL));
    OK(tallymark_transaction_new(&sale));
    OK(tallymark_transaction_hold_complete(sale, "h"));
    OK(tallymark_transaction_note(sale, "invoice"));
    OK(tallymark_transaction_number_next(sale, "A{N}", NULL, NULL));
    OK(tallymark_transaction_counter_next(sale, "c", -3, NULL));
    OK(tallymark_transaction_commit(noted, sale, "h/pay", NULL, 0));
    tallymark_transaction_free(sale);
    tallymark_store_free(noted);
}

static void journal(const tallymark_store *store) {
    const tallymark_journal_page *all, *page;
    OK(tallymark_journal_read(store, NULL, &all));
    const tallymark_journal_entry *entries = all->entries;
    CHECK(all->count == 5 && entries[0].time_ms > 0 && !entries[0].note && !entries[0].hold);
    SAME(entries[0].op, "stock_init");
    CHECK(entries[0].available_change == 5 && entries[0].stock->available == 5 && !entries[0].value);
    CHECK(entries[1].item_count == 1 && entries[1].items[0].available_change == -2 && !entries[1].transaction);
    SAME(entries[1].items[0].name, "s");
    CHECK(entries[2].hold->state == TALLYMARK_COMPLETED && entries[2].items[0].stock.completed == 2);
    SAME(entries[2].note, "card");
    SAME(entries[2].request_key, "h/pay");
    SAME(entries[3].text, "A1");
    SAME(entries[3].note, "invoice");
    CHECK(entries[4].step == -3 && *entries[4].value == -3 && entries[4].transaction == entries[2].transaction);
    SAME(all->next, all->end);

    OK(tallymark_journal_read(store, &(tallymark_journal_query){.name = "s", .limit = 1, .latest = true}, &page));
    SAME(page->entries[0].cursor, entries[2].cursor);
    tallymark_journal_page_free(page);
    OK(tallymark_journal_read(store, &(tallymark_journal_query){.before = entries[2].cursor, .limit = 1}, &page));
    SAME(page->entries[0].cursor, entries[1].cursor);
    tallymark_journal_page_free(page);

    int calls = 0;
    tallymark_journal_query wait = {.after = all->end, .wait_ms = TALLYMARK_FOREVER};
    wait.should_stop = should_stop;
    wait.context = &calls;
    signal(SIGALRM, interrupt);
    alarm(1);
    OK(tallymark_journal_read(store, &wait, &page));
    CHECK(page->count == 0 && is_interrupted && calls > 0);
    tallymark_journal_page_free(page);

    wait.should_stop = NULL;
    wait.name = "brief";
    OK(tallymark_hold_create(store, "brief", &(tallymark_item){"s", 1}, 1, 500, NULL, NULL));
    OK(tallymark_journal_read(store, &(tallymark_journal_query){.name = "brief", .limit = 1}, &page));
    tallymark_journal_page_free(all);
    wait.after = page->entries[0].cursor;
    OK(tallymark_journal_read(store, &wait, &all));
    SAME(all->entries[0].op, "hold_expire");
    tallymark_journal_page_free(all);
    tallymark_journal_page_free(page);

    FAILS(tallymark_journal_read(store, &(tallymark_journal_query){.after = "17"}, &page), INVALID_INPUT, "bad_cursor");
    CHECK(!page);
    INVALID(tallymark_journal_read(store, &(tallymark_journal_query){.limit = 10001}, &page));
    INVALID(tallymark_journal_read(store, NULL, NULL));
    tallymark_journal_page_free(NULL);
}

static void listings(const tallymark_store *store) {
    const tallymark_counter_page *first, *rest;
    OK(tallymark_counter_list(store, NULL, 1, &first));
    OK(tallymark_counter_list(store, first->next, 10, &rest));
    SAME(first->entries[0].name, "A{N}");
    CHECK(first->count == 1 && rest->count == 1 && rest->entries[0].value == -3 && !rest->next);
    tallymark_counter_page_free(first);
    tallymark_counter_page_free(rest);
    INVALID(tallymark_counter_list(store, NULL, 0, &first));

    const tallymark_stock_page *stocks;
    OK(tallymark_stock_list(store, NULL, 10, &stocks));
    SAME(stocks->entries[0].name, "s");
    CHECK(stocks->count == 1 && stocks->entries[0].stock.available == 3);
    tallymark_stock_page_free(stocks);
    INVALID(tallymark_stock_list(store, NULL, 10001, &stocks));

    const tallymark_hold_page *holds;
    OK(tallymark_hold_list(store, NULL, NULL, 10, &holds));
    CHECK(holds->count == 2 && holds->entries[1].items[0].completed == 2 && !holds->entries[1].note);
    tallymark_hold_page_free(holds);
    OK(tallymark_hold_list(store, "expired", NULL, 10, &holds));
    CHECK(holds->count == 1);
    SAME(holds->entries[0].key, "brief");
    tallymark_hold_page_free(holds);
    INVALID(tallymark_hold_list(store, "paid", NULL, 10, &holds));
    INVALID(tallymark_hold_list(NULL, NULL, NULL, 10, &holds));
}

int main(int count, char **arguments) {
    tallymark_store *store;
    CHECK(count == 2);
    OK(tallymark_store_open(arguments[1], NULL, 0, &store));
    settings(store);
    sell(store);
    journal(store);
    listings(store);
    tallymark_store_free(store);
    return 0;
}
