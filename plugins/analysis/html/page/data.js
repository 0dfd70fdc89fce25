// Unpacks what payload.c and sheet.c wrote.

async function inflate(encoded) {
  const text = atob(encoded);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

function readColumn(bytes, planes, length) {
  const column = new Float64Array(length);
  const out = new Uint8Array(column.buffer);
  for (const [plane, start] of planes) {
    for (let row = 0; row < length; row++) out[8 * row + plane] = bytes[start + row];
  }
  return column;
}

// A column is unpacked when it is first used. Returns where the next one starts.
function defineColumn(sheet, name, bytes, start) {
  const planes = [];
  let end = start + 1;
  for (let plane = 0; plane < 8; plane++) {
    if (bytes[start] & (1 << plane)) {
      planes.push([plane, end]);
      end += sheet.length;
    }
  }
  let column;
  Object.defineProperty(sheet, name, {
    get: () => (column ??= readColumn(bytes, planes, sheet.length)),
  });
  return end;
}

export async function unpack(encoded) {
  const bytes = await inflate(encoded);
  let at = bytes.indexOf(10) + 1;
  const data = JSON.parse(new TextDecoder().decode(bytes.subarray(0, at)));
  for (const [name, { length, columns }] of Object.entries(data.sheets)) {
    data[name] = { length };
    for (const column of columns) at = defineColumn(data[name], column, bytes, at);
  }
  return data;
}
