//! `import` of other shops' exports. The titles and habits are theirs, and the articles are made up.

use std::fs;

use crate::support::{Home, Ran};

const SKU_AND_STOCK: &str = "--column name=SKU --column available=Stock";

/// A stock that is not managed is blank, a variation may share its parent's, and a minus is guarded.
const WOOCOMMERCE: &str =
    "\u{FEFF}ID,Type,SKU,Name,Description,In stock?,Stock,Low stock amount,Parent
1,variable,tee,Tee,\"Soft.\nRed, green, or blue.\",1,12,2,
2,variation,tee-s,Tee - S,,1,parent,,tee
3,simple,mug,Mug,,1,,,
4,simple,cap,Cap,,backorder,'-3,,
5,simple,'-odd,Odd,,1,0,,
6,simple,,No SKU,,1,4,,
";

/// A number is guarded, and each further picture has a row.
const SHOPIFY_PRODUCTS: &str = "\
Handle,Title,Body (HTML),Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Image Src
tee,Tee,\"<p>Soft, light</p>\n<p>Sizes: S, M, L, XL, 2, 4, 6, 8</p>\",'00123,shopify,7,a.jpg
tee,,,TEE-M,shopify,0,b.jpg
tee,,,,,,c.jpg
card,Card,,CARD,,0,
";

/// Each location has a row.
const SHOPIFY_INVENTORY: &str = "\
Handle,SKU,Location,Committed (not editable),Available (not editable),On hand (current),On hand (new)
tee,TEE-M,\"Main St, Berlin\",1,4,5,
tee,TEE-M,Depot,0,-2,-2,
cap,CAP,\"Main St, Berlin\",0,3,3,
cap,CAP,Depot,not stocked,not stocked,not stocked,
mug,MUG,Depot,0,9,9,
";

/// Each location has its columns.
const SQUARE: &str = "\
Token,Item Name,Variation Name,SKU,Stockable,Current Quantity Shop,New Quantity Shop,Stock Alert Count Shop,Current Quantity Van
A1,Tea,Regular,TEA,Y,6,,2,1
";

/// A quantity has four decimals, and each store view has a further row with none.
const MAGENTO: &str = "\
sku,store_view_code,name,qty,out_of_stock_qty,use_config_min_qty,is_qty_decimal,max_cart_qty,is_in_stock,additional_attributes
bag,,Bag,100.0000,0.0000,1,0,10000.0000,1,\"color=Red,size=M\"
bag,de,Tasche,,,,,,,
";

/// The run, and then each stock's name and available units.
fn import(file: impl AsRef<[u8]>, options: &str) -> (Ran, String) {
    let home = Home::on_sqlite();
    let ran = home.sh_with_input(&format!("tallymark import - {options}"), file.as_ref());
    (
        ran,
        home.out("tallymark stock list | cut -d' ' -f1")
            .replace("\tavailable", "")
            .replace('\n', " "),
    )
}

fn lines_warned_of(ran: &Ran) -> Vec<&str> {
    let warnings =
        ran.stderr.lines().filter_map(|it| it.split_once("warning: standard input, line "));
    warnings.map(|(_, rest)| rest.split(':').next().unwrap()).collect()
}

#[test]
fn every_bad_row_is_listed_and_the_others_are_imported_only_when_asked() {
    let (ran, stock) = import(WOOCOMMERCE, SKU_AND_STOCK);
    assert_eq!(
        (ran.status, lines_warned_of(&ran), &*stock),
        (Some(2), vec!["4", "5", "6", "8"], "")
    );
    assert!(
        ran.stderr.contains("cannot be -3") && ran.stderr.contains("--skip-invalid"),
        "{ran:?}"
    );
    let (ran, stock) = import(WOOCOMMERCE, &format!("{SKU_AND_STOCK} --skip-invalid"));
    assert_eq!((ran.status, lines_warned_of(&ran).len(), &*stock), (Some(0), 4, "-odd=0 tee=12 "));
    assert_eq!(ran.stdout, "added=2 replaced=0 unchanged=0 kept=0 skipped=4\n");
}

#[test]
fn the_columns_and_rows_that_are_chosen_give_the_stock() {
    let products = "--column 'name=variant sku' --column 'available=Variant Inventory Qty'";
    let inventory = "--column name=SKU --column 'available=Available (not editable)'";
    for (file, options, right) in [
        (SHOPIFY_PRODUCTS, products.into(), "00123=7 CARD=0 TEE-M=0 "),
        (
            SHOPIFY_PRODUCTS,
            format!("{products} --where 'Variant Inventory Tracker=shopify'"),
            "00123=7 TEE-M=0 ",
        ),
        (
            SHOPIFY_INVENTORY,
            format!("{inventory} --where 'Location=main st, berlin'"),
            "CAP=3 TEE-M=4 ",
        ),
        (SQUARE, "--column name=SKU --column 'available=Current Quantity Shop'".into(), "TEA=6 "),
        (
            MAGENTO,
            "--column name=sku --column available=qty --where store_view_code=".into(),
            "bag=100 ",
        ),
        ("sku;Name;Value;Reserved;Stock\na;A;9,99;1;100,0000\n", SKU_AND_STOCK.into(), "a=100 "),
    ] {
        let (ran, stock) = import(file, &options);
        assert_eq!((ran.status, &*ran.stderr, &*stock), (Some(0), "", right));
    }
    // No location's figure stands for an article that has several.
    let (ran, stock) = import(SHOPIFY_INVENTORY, &format!("{inventory} --skip-invalid"));
    assert_eq!((lines_warned_of(&ran), &*stock), (vec!["2", "3", "4", "5"], "MUG=9 "));
}

#[test]
fn an_export_reads_the_same_after_a_spreadsheet_has_saved_it() {
    let table = "Artikel|Name|Menge verfügbar\r\nkäse|\"Alt; 1,5 kg\"|1.200,00\r\n||\r\n";
    let utf16 = format!("\u{FEFF}{}", table.replace('|', "\t"));
    let semicolons = table.replace('|', ";");
    for file in [
        format!("\u{FEFF}sep=;\r\n{semicolons}").into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        semicolons.chars().map(|latin1| latin1 as u8).collect(),
    ] {
        let (ran, stock) =
            import(file, "--column name=Artikel --column 'available=Menge verfügbar'");
        assert_eq!((ran.status, &*stock), (Some(0), "käse=1200 "), "{ran:?}");
    }
}

#[test]
fn no_column_is_guessed_and_no_row_is_lost_in_silence() {
    let skipping = format!("{SKU_AND_STOCK} --skip-invalid");
    for (file, options, why) in [
        (
            WOOCOMMERCE,
            "",
            "in [\"SKU\"], and the units in [\"Stock\"]; choose columns with --column",
        ),
        (SQUARE, "", "units in [\"Current Quantity Shop\", \"Current Quantity Van\"]"),
        (MAGENTO, "", "in [\"sku\"], and the units in [\"qty\"]"),
        ("ID;Reference;Quantity\n1;a;2", "", "in [\"Reference\"], and the units in [\"Quantity\"]"),
        ("// a note\n{\"kind\":\"counter\",\"name\":\"n\"}", "", "this is JSON"),
        (SQUARE, SKU_AND_STOCK, "no header with a column \"Stock\""),
        (SQUARE, "--column price=SKU", "not \"price\""),
        ("SKU,Stock\na,1", "--column name=SKU --column available=SKU", "chosen twice"),
        ("SKU,Stock,stock\na,1,2", SKU_AND_STOCK, "two columns named"),
        ("SKU,Name,Stock\na,\"big,1\nb,5\",2\n", &skipping, "line 2: a quote is not closed"),
        ("SKU,Stock,Name\na,1,\"big\nb,2,x\nc", &skipping, "line 2: a quote is not closed"),
        ("name,value,tallymark_format\nn,1,1\n", "--skip-invalid", "is an export"),
        ("name,value\nn,1\n", "--count", "a stocktake has only"),
        (
            SHOPIFY_INVENTORY,
            "--column name=SKU --column 'available=On hand (current)' --where Location=Bonn",
            "no row has",
        ),
    ] {
        let (ran, stock) = import(file, options);
        assert_eq!((ran.failed(2, why).stdout.as_str(), &*stock), ("", ""));
    }
    let (ran, _) = import("name,value\ninvoice,\n", "--skip-invalid");
    assert!(ran.stderr.contains("starts at 0"), "{ran:?}");
}

#[test]
fn a_stocktake_keeps_holds_and_sales_and_under_a_key_is_applied_once() {
    let home = Home::on_sqlite();
    fs::write(home.path("a.csv"), "SKU,Stock\nheld,5\nshort,1\nsame,4\nnew,3\n").unwrap();
    home.out(
        "set -e; t=tallymark; $t stock init held 10; $t stock init short 10; $t stock init same 4
        $t hold create paid held=1; $t hold complete paid; $t hold create open held=2 short=2",
    );
    let count = format!("tallymark import a.csv {SKU_AND_STOCK} --count --key may --note shelf");
    for (counts, held) in [
        ("added=1 replaced=1 unchanged=1 kept=1\n", "available=3 reserved=2 completed=1"),
        ("added=0 replaced=0 unchanged=3 kept=1\n", "available=2 reserved=3 completed=1"),
    ] {
        for flags in ["--dry-run", ""] {
            let ran = home.sh(&format!("{count} {flags}"));
            assert_eq!((ran.status, &*ran.stdout), (Some(3), counts), "{ran:?}");
            assert!(ran.stderr.contains("line 3: the stock \"short\" was not counted"), "{ran:?}");
        }
        assert!(home.out("tallymark stock show held").starts_with(held));
        home.out(
            "set -e; t='tallymark stock'; $t reserve held 1; $t withdraw same 1; $t withdraw new 1",
        );
    }
    let left =
        "tallymark stock list | cut -d' ' -f1; tallymark journal --name held | grep -c note=shelf";
    assert_eq!(
        home.out(left),
        "held\tavailable=1\nnew\tavailable=1\nsame\tavailable=2\nshort\tavailable=8\n1\n"
    );
}
