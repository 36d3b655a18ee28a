package chars

import (
	"bytes"
	"math"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// The most frequent characters in the translated messages of common programs.
const (
	commonKanji = "定数用名使行表指示不力合効文字無要列出設値変失一正中時成作敗対書前必込入更内実除在取場存終関子有式型動読" +
		"間置可最明新了引語再削号生認能証鍵大上告開報外配形検続番照期警接方情後化見現同限付得義複目位換画理部長発" +
		"制切含選性下択的信準以全参空分問識索所算標先囲致保加約署当視範状受追返解演持始覧態者法個通張記像集別小単" +
		"処色向求確利起止自初幅適完常際属予割端想構送非拡計縮項順回代応日圧意権度元共整移機容命異素他暗規印許結違" +
		"多境重待果線令決右次未左進各序側区詳言体特種既互復類古細展本操直査装依件呼与条例改破秒点環描替録停末並格"
	commonSimplified = "的用件文不无数在法有个字为中是出名时一行符定标使选式表置项目能对可到要输效示列入录作错设以指或未已存本于" +
		"程据器和号值取类分将新进包参误接信型显命模引间序支没除大失提语令过格被制配前上正户重动建息部了称组打务密" +
		"位更认败下应后子库内开如所度码关空持量加图发版小系果需签变键同并查索换成此多现写读创记从最区改否请交理操" +
		"您证当必则钥删解象合编结统复服地软者只找义态须默含来处单函许节告这该移期略启串工它档外非转执获自口安性主" +
		"方状知会之回超其段允检始第色块匹条点但印限属全生任代长识路警按达次头别准径与通备源向载归级调问连计像链束"
	commonTraditional = "的用檔無不定案法式在有使數字目選時示為個名是設中指出項列取入位標一件元行要輸以稱可效錯作資到顯或號已未錄" +
		"誤區除存新本能程表動於結訊分引者提符組開將格值模對大前如合語沒鍵間正文料和失後置重型更否過令建度敗版變預" +
		"支所碼果會下來記空立工讀執啟了理寫小內生發子應此交類態上這包單被請鑰參解則器需移狀視體成最從得換串您連至" +
		"物多進徑加方套圖第證編之同路機找端略自非金相庫並印序頭代按回處告塊期色關準含刪容統只援線部明簽該當修系像" +
		"警始整制次等裝面性息別命窗傳完籤安與其索複改封併密欄束主規服而影檢源轉忽義全載現向接任外寬停排長縮知每由"
	commonHangul = "다이니지을수에습는로를하시자없가스일의정기용파음서합사리할트인한어은오위션문터않있그대드제보표상아만으값" +
		"름부치옵작패프함실해모입력데크식전형면키소바버고경여업행된설명중나열디되도요들성못출세메구개목블적변료록" +
		"거과류비잘번호동테라레환조단원령야필렉미내브우현장했태복너추간마읽체연무재화주분타안본유코최항결계커십반" +
		"선때더줄당었색와베래포속알러려임또른페능진백접럼참절방텍공랜칼확각저건처았검템준택법초증종덱램끝퍼두매새" +
		"쓰게예밋신든배산쪽클젯활생렬발져숫르축영플됨링림근같운찾삭역쓸딩규집올관티널권것병릴닙글범젝허룹카석청째"

	commonCyrillic = "оеаинтсрвлкмдпуяыьзбгчйі"
	commonCzech    = "íářéčýžěšůú"
	commonPolish   = "łżąśęóćńź"
)

// candidate is an encoding, with what text in one of its languages looks like.
type candidate struct {
	Encoding
	script *unicode.RangeTable
	common string  // its frequent letters, in lower case
	rarity float64 // how unlikely the encoding itself is, in bits
}

func legacy(name string, codec encoding.Encoding) Encoding { return Encoding{Name: name, codec: codec} }

var candidates = []candidate{
	{Latin1, unicode.Latin, "éèêàâçôîìòù", 0},
	{Latin1, unicode.Latin, "áéíóúñãõçê", 0},
	{Latin1, unicode.Latin, "äöüßåæøé", 0},
	{legacy("Shift JIS", japanese.ShiftJIS), unicode.Han, commonKanji, 4},
	{legacy("EUC-JP", japanese.EUCJP), unicode.Han, commonKanji, 4},
	{legacy("GBK", simplifiedchinese.GBK), unicode.Han, commonSimplified, 4},
	{legacy("Big5", traditionalchinese.Big5), unicode.Han, commonTraditional, 4},
	{legacy("EUC-KR", korean.EUCKR), unicode.Hangul, commonHangul, 4},
	{legacy("Windows-1251", charmap.Windows1251), unicode.Cyrillic, commonCyrillic, 4},
	{legacy("KOI8-R", charmap.KOI8R), unicode.Cyrillic, commonCyrillic, 6},
	{legacy("Windows-1250", charmap.Windows1250), unicode.Latin, commonCzech, 8},
	{legacy("Windows-1250", charmap.Windows1250), unicode.Latin, commonPolish, 8},
	{legacy("Windows-1250", charmap.Windows1250), unicode.Latin, "áéíóöőüúű", 8},
	{legacy("ISO 8859-2", charmap.ISO8859_2), unicode.Latin, commonCzech, 9},
	{legacy("ISO 8859-2", charmap.ISO8859_2), unicode.Latin, commonPolish, 9},
	{legacy("Windows-1254", charmap.Windows1254), unicode.Latin, "ışçüğö", 8},
	{legacy("Windows-1253", charmap.Windows1253), unicode.Greek, "αοετινρσμηπκυςίλγδήέόά", 8},
	{legacy("Windows-1255", charmap.Windows1255), unicode.Hebrew, "יותמהלרנאשבקפדסעםח", 8},
	{legacy("Windows-1256", charmap.Windows1256), unicode.Arabic, "الميرتونةفدعسبحقكأه", 8},
	{legacy("Windows-874", charmap.Windows874), unicode.Thai, "า่อรมก้นเงดัลีตแบยไสวิขท", 8},
}

// sureMargin is by how many bits a guess must beat every other reading.
const sureMargin = 12

// guess returns the encoding in which the sample is the least surprising text.
func guess(sample []byte) Encoding {
	if mostlyUTF8(sample) {
		return Bytes
	}
	best, bits := 0, make([]float64, len(candidates))
	for i, c := range candidates {
		bits[i] = c.surprise(sample)
		if c.script != unicode.Latin && !c.wide() && sparse(sample) {
			bits[i] = math.Inf(1) // another alphabet would make whole words
		}
		if bits[i] < bits[best] {
			best = i
		}
	}
	winner := candidates[best]
	for i, rival := range candidates {
		switch {
		case bits[i] >= bits[best]+sureMargin, i == best:
		case winner.script == unicode.Latin && rival.script == unicode.Latin:
			// These share most letters, so a close call is the rule and says little.
		case winner.Encoding == Latin1 && sparse(sample):
			// A few accents can't be told from anything, and Latin-1 is by far the most common.
		default:
			winner.Unsure = true
		}
	}
	return winner.Encoding
}

// mostlyUTF8 reports whether the sample is UTF-8 with some stray bytes. It counts
// whole runs, since a pair of bytes in another encoding is often valid by chance.
func mostlyUTF8(sample []byte) bool {
	balance := 0
	for run := range bytes.FieldsFuncSeq(sample, isASCII) {
		if utf8.Valid(run) {
			balance++
		} else {
			balance--
		}
	}
	return balance > 0 || balance == 0 && sparse(sample)
}

func isASCII(r rune) bool { return r < utf8.RuneSelf }

// sparse reports whether no three bytes in a row are beyond ASCII, as with accents.
func sparse(sample []byte) bool {
	for run := range bytes.FieldsFuncSeq(sample, isASCII) {
		if len(run) > 2 {
			return false
		}
	}
	return true
}

// surprise estimates how many bits the sample takes as text in the candidate's languages.
func (c candidate) surprise(sample []byte) float64 {
	bits, previous := c.rarity, ' '
	for len(sample) > 0 {
		r, size := c.DecodeRune(sample)
		bits += c.characterBits(r) + c.pairBits(previous, r)
		previous, sample = r, sample[size:]
	}
	return bits
}

func (c candidate) wide() bool { return c.script == unicode.Han || c.script == unicode.Hangul }

func (c candidate) characterBits(r rune) float64 {
	switch {
	case r < utf8.RuneSelf:
		return 5
	case r == utf8.RuneError, unicode.In(r, unicode.Cc, unicode.Co):
		return 40
	case c.common == commonKanji && 'ぁ' <= r && r <= 'ー': // kana
		return 7
	case strings.ContainsRune(c.common, unicode.ToLower(r)):
		return math.Log2(float64(utf8.RuneCountInString(c.common))) + 0.5
	case strings.ContainsRune("«»„“”‘’–—…°©®€£§·¿¡\u00a0、。，：（）「」！？\u3000", r):
		return 6
	case unicode.Is(c.script, r) && c.wide():
		return 14
	case unicode.Is(c.script, r):
		return 9
	case c.wide():
		return 17
	}
	return 11
}

// pairBits is the added surprise of two neighbours. Accents stand among plain
// letters, other scripts stand apart from them, and capitals begin words.
func (c candidate) pairBits(previous, r rune) (bits float64) {
	previousHigh, high := previous >= utf8.RuneSelf, r >= utf8.RuneSelf
	switch letters := unicode.IsLetter(previous) && unicode.IsLetter(r); {
	case !previousHigh && !high:
		return 0
	case c.script == unicode.Latin && letters && previousHigh && high:
		bits = 4
	case c.script != unicode.Latin && (letters || unicode.IsMark(r)) && previousHigh != high:
		bits = 6
	}
	switch {
	case unicode.IsLower(previous) && unicode.IsUpper(r):
		bits += 8
	case high && unicode.IsUpper(r):
		bits += 2
	}
	return bits
}
