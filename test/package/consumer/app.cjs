require('./surge.cjs')(require('flakepool')).then((result) => console.log(JSON.stringify(result)));
