// The arguments are a server's URL, a device's credential and the program. The device has 20 tickets
// in ferry.db, and a level of 5 that it has not seen yet.

#include "check.h"

static uint8_t message[TALLYMARK_MAX_MESSAGE];

static size_t carry(const char *program, const char *url, size_t length) {
    char command[1024];
    FILE *file = fopen("report", "wb");
    CHECK(file && fwrite(message, 1, length, file) == length && !fclose(file));
    snprintf(command, sizeof command, "'%s' device answer --store '%s' < report > answer", program, url);
    CHECK(!system(command) && (file = fopen("answer", "rb")));
    length = fread(message, 1, sizeof message, file);
    fclose(file);
    return length;
}

int main(int count, char **arguments) {
    const tallymark_store *store, *server, *files;
    tallymark_gateway *gateway;
    const tallymark_gateway_update *update;
    tallymark_stock stock;
    size_t length;
    CHECK(count == 4);
    OK(tallymark_store_shared("sqlite:ferry.db", NULL, 0, &store));
    OK(tallymark_store_shared(arguments[1], NULL, 0, &server));
    OK(tallymark_store_shared("file:files", NULL, 0, &files));

    CHECK(tallymark_gateway_open(files, arguments[2], &gateway) == TALLYMARK_UNSUPPORTED && !gateway);
    INVALID(tallymark_gateway_open(store, "f.cred", &gateway));
    INVALID(tallymark_gateway_open(store, NULL, &gateway));
    OK(tallymark_gateway_open(store, arguments[2], &gateway));
    INVALID(tallymark_gateway_report(NULL, message, sizeof message, &length));
    INVALID(tallymark_gateway_report(gateway, NULL, sizeof message, &length));
    INVALID(tallymark_gateway_report(gateway, message, 20, &length));
    INVALID(tallymark_gateway_sync(gateway, NULL, &update));

    tallymark_item basket[] = {{"tickets", 3}};
    OK(tallymark_hold_create(store, "order", basket, 1, TALLYMARK_FOREVER, NULL, NULL));
    OK(tallymark_hold_complete(store, "order", NULL, NULL));
    FAILS(tallymark_stock_delete(store, "tickets", NULL), REFUSED, "lent_stock");

    OK(tallymark_gateway_report(gateway, message, sizeof message, &length));
    length = carry(arguments[3], arguments[1], length);
    INVALID(tallymark_gateway_accept(gateway, message, length - 1, &update));
    INVALID(tallymark_gateway_accept(gateway, NULL, length, &update));
    OK(tallymark_gateway_accept(gateway, message, length, &update));
    CHECK(update->change_count == 1 && update->is_report_due && !update->had_forgotten && !update->skipped_count);
    const tallymark_gateway_change *change = update->changes;
    SAME(change->name, "tickets");
    CHECK(change->available == 5 && change->received == 0 && change->withdrawn == 12 && change->level == 5);
    tallymark_gateway_update_free(update);

    OK(tallymark_gateway_sync(gateway, server, &update));
    CHECK(update->change_count == 0 && !update->is_report_due);
    CHECK(!tallymark_stock_get(server, "tickets", &stock) && stock.available == 92 && stock.completed == 3);
    tallymark_gateway_update_free(update);
    tallymark_gateway_free(gateway);
    return 0;
}
